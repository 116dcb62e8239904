import { HumanMessage } from '@langchain/core/messages';
import type { Trip } from './itinerary.js';
import { updateTrip } from './rule-planner.js';

const read = (text: string, trip: Partial<Trip> = {}): Partial<Trip> =>
  updateTrip(trip, new HumanMessage(text));

describe('the rule-based planner', () => {
  it.each([
    'From New York to Rome',
    'to ROME from new york',
    'New York to Rome please',
    'Plan a trip for New York to Rome',
    'NYC -> Roma',
    'New York-Rome',
    'Rome, leaving from New York City',
    "I'm in New York and want to see Rome",
    'I live in new york. A weekend in rome?',
    'Visit Rome, Italy in May, departing New York',
    'Not Paris: Rome, flying out of New York, and then back to New York',
    'I want to go to Rome from New York for Christmas',
    'Rome from New York. Export it to Excel',
    'Plan A Trip To Rome From New York',
    '{"from":"New York","to":"Rome"}',
  ])('reads New York to Rome in: %s', (text) => {
    expect(read(text)).toMatchObject({ from: 'New York', to: 'Rome' });
  });

  it.each([
    ['Two days in Tokyo', 'Tokyo'],
    ['what about atlantis?', 'atlantis'],
    ['Lisbon instead', 'Lisbon'],
    ['Plan a Tokyo trip', 'Tokyo'],
    ['berlin', 'berlin'],
    ['Take me to San Francisco', 'San Francisco'],
    ['A weekend in Paris, Texas', 'Paris, Texas'],
    ['A weekend in New London', 'New London'],
    ['new york to tokyo', 'tokyo'],
    ['Go to York', 'York'],
    ['Visit Paris or London', 'Paris or London'],
    ['Go to Paris and then London', 'Paris or London'],
    ['Visit Paris and Tokyo', 'Paris or Tokyo'],
  ])('never puts a known city in place of the one in: %s', (text, to) => {
    expect(read(text, { from: 'New York', to: 'Rome' })).toMatchObject({ from: 'New York', to });
  });

  it.each([
    ['a 5-day trip', { days: 5 }],
    ['Twelve nights', { days: 12 }],
    ['twenty-one days', { days: 21 }],
    ['2.5 days', { days: 3 }],
    ['{"days":5}', { days: 5 }],
    ['a budget itinerary', { level: 'budget' }],
    ['My budget is luxury', { level: 'luxury' }],
    ['thirty days', { days: 30 }],
    ['a couple of days', { days: 2 }],
    ['in two weeks, for a weekend', { days: 2 }],
    ['a long weekend', { days: 3 }],
    ['make it two weeks', { days: 14 }],
    ['on a tight budget', { level: 'budget' }],
    ['make it cheaper', { level: 'budget' }],
    ['nothing too cheap, a luxury budget', { level: 'luxury' }],
    ['Museums and eating, no nightlife', { interests: ['food', 'art'] }],
    ['What about Paris?', { to: 'Paris' }],
    ['Paris instead of Rome', { to: 'Paris' }],
    ['from London instead', { from: 'London' }],
    ['Great. Now give it to me in JSON for Expedia', {}],
    ['What about the cost?', {}],
    ['thanks', {}],
    ['For a month', { days: 30 }],
    ['two months', { days: 60 }],
    ['a week-long stay', { days: 7 }],
    ['a day trip', { days: 1 }],
    ['a fortnight', { days: 14 }],
    ['5 days instead of 3 days', { days: 5 }],
    ['next month, for 2 people, at $100 a day', {}],
    ['in a month, for a week', { days: 7 }],
    ['leaving on 2027-05-03, for 5 days', { days: 5 }],
  ])('changes only what is said in: %s', (text, change) => {
    const trip: Trip = { from: 'New York', to: 'Rome', days: 4, level: 'mid-range', interests: ['history'] };
    expect(read(text, trip)).toEqual({ ...trip, ...change });
  });

  it.each([
    'a few days',
    'several weeks',
    'half a month',
    'a week and a half',
    'a week and 3 days',
    '3-5 days',
    'three or four days',
    '2,5 days',
    'for a year',
    '48 hours',
    'Monday to Friday',
    'May 3 to May 10',
    '3 May to 10 May',
    'until Sunday',
    'two more days',
    'add a day',
    'make it longer',
    'make it 5',
    'for the summer',
  ])('leaves the length to be asked about in: %s', (text) => {
    expect(read(text, { to: 'Rome', days: 4 })).toEqual({ to: 'Rome', days: 0 });
  });
});
