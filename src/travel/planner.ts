import { SystemMessage, ToolMessage, type BaseMessage } from '@langchain/core/messages';
import type { BaseChatModel } from '@langchain/core/language_models/chat_models';
import { travelTools } from './travel.tools.js';

/** What each skill wants of the planner. */
const GOALS = {
  summary: 'Call plan_trip, and describe the plan.',
  file: 'Call plan_trip, and send the plan as a Markdown file with emit_file_part.',
  data: 'Call plan_trip, and send its result with emit_data_part, as { "itinerary": <the result> }.',
  budget: 'Call price_trip, and say what the trip costs.',
};

export type Goal = keyof typeof GOALS;

/** Gives the next message of the conversation: a call of a tool, or the answer. */
export type Planner = (messages: BaseMessage[], goal: Goal) => BaseMessage | Promise<BaseMessage>;

export function modelPlanner(model: Pick<BaseChatModel, 'bindTools'>): Planner {
  const withTools = model.bindTools?.(travelTools);
  if (!withTools) throw new Error('TRAVEL_MODEL must name a model that can call tools.');
  const rules = 'You plan trips. Call confirm_trip first. Never guess a city or put one in place of another.';
  return (messages, goal) => withTools.invoke([new SystemMessage(`${rules} ${GOALS[goal]}`), ...messages]);
}

/** What a tool has given since the traveller last spoke. */
export function resultOf<T>(tool: string, messages: BaseMessage[]): T | undefined {
  const turn = messages.slice(messages.findLastIndex(({ type }) => type === 'human'));
  const result = turn.findLast((message) => isResult(tool, message));
  return result && (JSON.parse(result.text) as T);
}

export function isResult(tool: string, message: BaseMessage): boolean {
  return ToolMessage.isInstance(message) && message.name === tool && message.status !== 'error';
}
