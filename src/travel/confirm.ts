import { interrupt } from '@langchain/langgraph';
import { CITIES, findCity } from './catalog.js';
import type { Trip } from './itinerary.js';
import { readPlaces } from './places.js';
import { readPreferences } from './preferences.js';

export const MAX_DAYS = 30;

type Wish = Partial<Trip> & Pick<Trip, 'days'>;
type Gap = 'to' | 'from' | 'days';

const CHANGE_OF_MIND = /\b(actually|instead|rather|change|sorry)\b/i;

/** Asks the traveller until both cities are in the catalog and the length is one that can be planned. */
export function confirm(wish: Wish): Partial<Trip> {
  let trip = wish;
  for (let gap = gapIn(trip); gap; gap = gapIn(trip)) trip = answered(trip, gap, ask(questionOn(trip, gap)));
  return { ...trip, from: cityOf(trip.from), to: cityOf(trip.to) };
}

function gapIn({ from, to, days }: Wish): Gap | undefined {
  if (!cityOf(to)) return 'to';
  if (!cityOf(from) || cityOf(from) === cityOf(to)) return 'from';
  return days < 1 || days > MAX_DAYS ? 'days' : undefined;
}

function questionOn(trip: Wish, gap: Gap): string {
  if (gap === 'days') return `How many days, from 1 to ${MAX_DAYS}?`;
  const to = cityOf(trip.to);
  const problem = trip[gap] ? `I cannot plan this trip ${gap} "${trip[gap]}". ` : '';
  const question = gap === 'to' ? 'Where would you like to go' : `Where are you leaving from for ${to}`;
  const choices = CITIES.map(({ name }) => name).filter((name) => name !== to);
  return `${problem}${question}: ${choices.join(', ')}?`;
}

/** An answer may change any part of the trip, not only the one that was asked about. */
function answered(before: Wish, gap: Gap, answer: string): Wish {
  const { from, to, loose } = readPlaces(answer);
  const trip = { ...before, ...readPreferences(answer), from: from ?? before.from, to: to ?? before.to };
  if (gap === 'days')
    trip.days = readPreferences(answer).days || (readPreferences(`${answer} days`).days ?? 0);
  if (!loose || (gap === 'days' && loose === answer.trim() && !cityOf(loose))) return trip;

  if (to) return { ...trip, from: from ?? loose };
  if (from || gap !== 'from') return { ...trip, to: loose };
  // "Actually, Paris" may name either end, unless it replaces an origin that was refused.
  return CHANGE_OF_MIND.test(answer) && !before.from ? { ...trip, to: undefined } : { ...trip, from: loose };
}

function cityOf(place = ''): string | undefined {
  return findCity(place)?.name;
}

function ask(question: string): string {
  const answer: unknown = interrupt(question);
  return typeof answer === 'string' ? answer : JSON.stringify(answer);
}
