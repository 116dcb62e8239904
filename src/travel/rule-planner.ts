import { randomUUID } from 'node:crypto';
import { AIMessage, ToolMessage, type BaseMessage } from '@langchain/core/messages';
import { findCity } from './catalog.js';
import { toMarkdown, type Itinerary, type Trip } from './itinerary.js';
import { readPlaces } from './places.js';
import { isResult, resultOf, type Goal } from './planner.js';
import { readPreferences } from './preferences.js';
import type { TripBudget } from './trip-budget.dto.js';

/** Calls the tools as a model would, by fixed rules, so that the sample needs no key. */
export function rulePlanner(messages: BaseMessage[], goal: Goal): AIMessage {
  const last = messages.at(-1);
  if (ToolMessage.isInstance(last) && last.status === 'error') throw new Error(last.text);

  const trip = messages.reduce(updateTrip, {});
  if (!resultOf('confirm_trip', messages)) return call('confirm_trip', trip);

  if (goal === 'budget') {
    const cost = resultOf<TripBudget>('price_trip', messages);
    if (!cost) return call('price_trip', trip);
    return new AIMessage(
      `A ${cost.days}-day trip to ${cost.destination} from ${trip.from} costs $${cost.total} a person: ` +
        `$${cost.flight} for the flight, $${cost.hotel} for the hotel and $${cost.activities} for activities.`,
    );
  }

  const itinerary = resultOf<Itinerary>('plan_trip', messages);
  if (!itinerary) return call('plan_trip', trip);
  const text = toMarkdown(itinerary);
  if (goal === 'data' && !resultOf('emit_data_part', messages))
    return call('emit_data_part', { data: { itinerary } });
  if (goal === 'file' && !resultOf('emit_file_part', messages)) {
    return call('emit_file_part', { name: 'itinerary.md', mediaType: 'text/markdown', text });
  }
  return new AIMessage(text);
}

/** Each turn changes only what it mentions. */
export function updateTrip(trip: Partial<Trip>, message: BaseMessage): Partial<Trip> {
  if (isResult('confirm_trip', message)) return { ...trip, ...(JSON.parse(message.text) as Partial<Trip>) };
  if (message.type !== 'human') return trip;

  const { from, to, loose } = readPlaces(message.text);
  // Some callers answer "Where are you leaving from?" with a new task.
  const isOneName = findCity(message.text.replace(/[.!]/g, '')) !== undefined;
  if (isOneName && findCity(trip.to ?? '') && !findCity(trip.from ?? '')) return { ...trip, from: loose };
  return { ...trip, ...readPreferences(message.text), from: from ?? trip.from, to: to ?? loose ?? trip.to };
}

function call(name: string, args: object): AIMessage {
  return new AIMessage({ content: '', tool_calls: [{ id: randomUUID(), name, args }] });
}
