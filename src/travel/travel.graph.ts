import {
  Annotation,
  MessagesAnnotation,
  START,
  StateGraph,
  type BaseCheckpointSaver,
} from '@langchain/langgraph';
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import type { RunnableGraph } from 'nest-a2a/langgraph';
import { resultOf, type Goal, type Planner } from './planner.js';
import { travelTools } from './travel.tools.js';
import type { TripBudget } from './trip-budget.dto.js';

export const TRAVEL_GRAPH = Symbol('travel graph');

const State = Annotation.Root({
  ...MessagesAnnotation.spec,
  goal: Annotation<Goal>(),
  structuredResponse: Annotation<TripBudget | null>(),
});

export function travelGraph(planner: Planner, checkpointer: BaseCheckpointSaver): RunnableGraph {
  return new StateGraph(State)
    .addNode('planner', async ({ messages, goal }) => ({
      messages: [await planner(messages, goal)],
      // Always written, or the thread would carry one turn's budget into the next turn's result.
      structuredResponse: (goal === 'budget' && resultOf<TripBudget>('price_trip', messages)) || null,
    }))
    .addNode('tools', new ToolNode(travelTools))
    .addEdge(START, 'planner')
    .addConditionalEdges('planner', toolsCondition)
    .addEdge('tools', 'planner')
    .compile({ checkpointer });
}
