import { findCity, ROUTES, type Interest, type Level } from './catalog.js';
import type { TripBudget } from './trip-budget.dto.js';

export interface Trip {
  from: string;
  to: string;
  days: number;
  level: Level;
  interests: Interest[];
}

export interface Itinerary {
  origin: string;
  destination: string;
  level: Level;
  flight: { name: string; price: number };
  hotel: { name: string; nights: number; pricePerNight: number };
  days: { day: number; activities: { name: string; price: number }[] }[];
}

/** The flight, the hotel, and two activities a day, with the traveller's interests first. */
export function buildItinerary({ from, to, days, level, interests }: Trip): Itinerary {
  const city = findCity(to);
  const route = ROUTES.find(([a, b]) => (a === from && b === to) || (a === to && b === from));
  if (!city || !route) throw new Error(`There is no flight from ${from} to ${to}. Call confirm_trip first.`);

  const [hotel, pricePerNight] = city.hotels[level];
  const activities = city.activities
    .toSorted(([, a], [, b]) => Number(interests.includes(b)) - Number(interests.includes(a)))
    .map(([name, , price]) => ({ name, price }));
  return {
    origin: from,
    destination: to,
    level,
    flight: { name: route[2], price: route[3] },
    hotel: { name: hotel, nights: days, pricePerNight },
    days: Array.from({ length: days }, (_, i) => ({
      day: i + 1,
      activities: activities.slice(2 * i, 2 * i + 2),
    })),
  };
}

export function budgetOf({ destination, days, ...booked }: Itinerary): TripBudget {
  const flight = booked.flight.price;
  const hotel = booked.hotel.nights * booked.hotel.pricePerNight;
  const activities = days.flatMap((day) => day.activities).reduce((sum, { price }) => sum + price, 0);
  const total = flight + hotel + activities;
  return { destination, days: days.length, currency: 'USD', flight, hotel, activities, total };
}

export function toMarkdown({ origin, destination, level, flight, hotel, days }: Itinerary): string {
  return [
    `# ${days.length}-day trip to ${destination} from ${origin}`,
    '',
    `- Flight: ${flight.name}, $${flight.price} return`,
    `- Hotel: ${hotel.name} (${level}), $${hotel.pricePerNight} a night`,
    ...days.map(
      ({ day, activities }) => `- Day ${day}: ${activities.map(({ name }) => name).join('; ') || 'free'}`,
    ),
  ].join('\n');
}
