import { tool } from '@langchain/core/tools';
import { emitDataPartTool, emitFilePartTool } from 'nest-a2a/langgraph';
import { z } from 'zod';
import { INTERESTS, LEVELS } from './catalog.js';
import { confirm, MAX_DAYS } from './confirm.js';
import { budgetOf, buildItinerary } from './itinerary.js';

const trip = z.object({
  from: z.string(),
  to: z.string(),
  days: z.number().int().min(1).max(MAX_DAYS),
  level: z.enum(LEVELS).default('mid-range'),
  interests: z.array(z.enum(INTERESTS)).default([]),
});

const confirmTrip = tool((wish) => confirm(wish), {
  name: 'confirm_trip',
  description:
    "Checks the cities and the length, and asks for what is missing. Pass the traveller's own words.",
  schema: z.object({
    from: z.string().optional(),
    to: z.string().optional(),
    days: z.number().int().default(3),
  }),
});

const planTrip = tool((input) => buildItinerary(input), {
  name: 'plan_trip',
  description: 'Finds the flight, the hotel and the activities for a confirmed trip.',
  schema: trip,
});

const priceTrip = tool((input) => budgetOf(buildItinerary(input)), {
  name: 'price_trip',
  description: 'Adds up what a confirmed trip costs one person.',
  schema: trip,
});

export const travelTools = [confirmTrip, planTrip, priceTrip, emitDataPartTool(), emitFilePartTool()];
