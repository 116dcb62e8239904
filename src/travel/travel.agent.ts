import { Module } from '@nestjs/common';
import { initChatModel } from 'langchain';
import type { AgentOptions } from 'nest-a2a';
import { Checkpoints } from './checkpoints.js';
import { modelPlanner, type Planner } from './planner.js';
import { rulePlanner } from './rule-planner.js';
import { TravelController } from './travel.controller.js';
import { TRAVEL_GRAPH, travelGraph } from './travel.graph.js';
import { TravelRouter } from './travel.router.js';

export const PLANNER = Symbol('planner');

/** `TRAVEL_MODEL` is `<provider>:<model>`, and needs that provider's LangChain package and key. */
async function choosePlanner(): Promise<Planner> {
  const name = process.env.TRAVEL_MODEL;
  if (!name) return rulePlanner;
  try {
    return modelPlanner(await initChatModel(name));
  } catch (cause) {
    throw new Error(`TRAVEL_MODEL is "${name}", which cannot be loaded: ${(cause as Error).message}`, {
      cause,
    });
  }
}

@Module({
  controllers: [TravelController],
  providers: [
    TravelRouter,
    { provide: PLANNER, useFactory: choosePlanner },
    { provide: Checkpoints, useFactory: () => Checkpoints.open() },
    {
      provide: TRAVEL_GRAPH,
      inject: [PLANNER, Checkpoints],
      useFactory: (planner: Planner, { saver }: Checkpoints) => travelGraph(planner, saver),
    },
  ],
  exports: [Checkpoints],
})
export class TravelModule {}

export const travelAgent: AgentOptions = {
  name: 'Travel agent',
  description: 'Plans trips between New York, Rome, Paris and London, from made-up data.',
  path: '/a2a/travel-agent',
  include: [TravelModule],
  router: TravelRouter,
  resultInStatus: true,
};
