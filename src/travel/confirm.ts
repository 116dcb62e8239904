import { interrupt } from '@langchain/langgraph';
import { CITIES, findCity } from './catalog.js';
import type { Trip } from './itinerary.js';
import { readPlaces } from './places.js';
import { readPreferences } from './preferences.js';

export const MAX_DAYS = 30;

const QUESTIONS = { to: 'Where would you like to go', from: 'Where are you leaving from' };

/** Asks the traveller until both cities are in the catalog and the length is one that can be planned. */
export function confirm(wish: Partial<Trip> & Pick<Trip, 'days'>): Partial<Trip> {
  const trip = { ...wish };
  for (const end of ['to', 'from'] as const) {
    const choices = CITIES.map(({ name }) => name).filter((name) => end === 'to' || name !== trip.to);
    while (!choices.includes(findCity(trip[end] ?? '')?.name ?? '')) {
      const problem = trip[end] ? `I cannot plan this trip ${end} "${trip[end]}". ` : '';
      const answer = ask(`${problem}${QUESTIONS[end]}: ${choices.join(', ')}?`);
      const places = readPlaces(answer);
      Object.assign(trip, readPreferences(answer));
      trip.from ??= places.from;
      trip[end] = places[end] ?? places.loose;
    }
    trip[end] = findCity(trip[end] ?? '')?.name;
  }
  while (trip.days < 1 || trip.days > MAX_DAYS) {
    trip.days = readPreferences(`${ask(`How many days, from 1 to ${MAX_DAYS}?`)} days`).days ?? 0;
  }
  return trip;
}

function ask(question: string): string {
  const answer: unknown = interrupt(question);
  return typeof answer === 'string' ? answer : JSON.stringify(answer);
}
