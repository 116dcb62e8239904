import { content, type Content } from '../../content/content.js';
import { partsToText } from '../../content/parts.js';
import { checkKnown } from '../../platform/settings/known-options.js';
import { mayRefuse } from '../../tasks/questions/index.js';
import { inputOf, ownStep, relay, type RelayedAnswer } from '../../tasks/workflow/index.js';
import type { TaskContext } from '../../tasks/task-context.js';
import { isJsonObject, type JsonObject } from '../../wire/json.js';
import { compiledOf, type Graph, type RunnableGraph } from './graph.js';
import { Leg, type GraphRun, type LegEnd } from './leg.js';
import type { RunGraphOptions } from './options.js';
import type { GraphQuestion } from './interrupts.js';
import type { GraphAnswer } from './refusals.js';
import { findThread, threadIdOf } from './threads.js';

/**
 * Runs a LangGraph graph on the task's message, and gives the result for the skill to return. Meanwhile
 * the answer's tokens stream, parts in tools' results become artifacts, and `interrupt()` asks the caller.
 *
 * @example
 * ```ts
 * plan(@CurrentTask() task: TaskContext) {
 *   return runGraph(graph, task);
 * }
 * ```
 */
export async function runGraph<State>(
  graph: RunnableGraph<State>,
  task: TaskContext,
  options: RunGraphOptions<State> = {},
): Promise<Content> {
  checkKnown(
    options,
    { input: true, outputMapper: true, scanTools: true, maxPartBytes: true, streaming: true, config: true },
    'runGraph',
  );
  const { owner, skillId } = inputOf(task);
  const { tenant } = owner;
  const named = options.config?.configurable?.thread_id as string | number | undefined;
  const run: GraphRun = {
    graph: graph as unknown as Graph,
    task,
    tenant,
    skillId,
    options,
    answers: new Map(),
  };

  // An answer runs the handler again from the top. As steps, the legs that are done do not run again.
  let end = await ownStep(task, 'langgraph:start', async ({ idempotencyKey: messageId }) => {
    const threadId = String(named ?? (await findThread(compiledOf(run.graph).checkpointer, owner)));
    return explained(new Leg(run, { threadId, messageId }).go());
  });
  while ('interrupts' in end) {
    // Format 1 stored no thread, and knew no tenants.
    const {
      interrupts,
      objection,
      threadId = String(named ?? threadIdOf({ ...owner, tenant: null })),
      ...turn
    } = end;
    // Answers that followed one which is asked for again were given in its light.
    const ids = [...run.answers.keys()];
    const first = ids.findIndex((id) => !objection && interrupts.some((asked) => asked.id === id));
    for (const id of first < 0 ? [] : ids.slice(first)) run.answers.delete(id);
    for (const asked of interrupts) run.answers.set(asked.id, await ask(task, asked, objection));
    end = await ownStep(task, 'langgraph:resume', () => explained(new Leg(run, { ...turn, threadId }).go()));
  }
  return typeof end.result === 'string' ? end.result : content(end.result);
}

function explained(leg: Promise<LegEnd>): Promise<LegEnd> {
  return leg.catch((cause: unknown) => {
    if (Object(cause).lc_error_code !== 'MISSING_CHECKPOINTER') throw cause;
    throw new Error('The graph called interrupt(), so compile it with a checkpointer.', { cause });
  });
}

async function ask(task: TaskContext, asked: GraphQuestion, objection?: string): Promise<GraphAnswer> {
  const { id, value, text, response_schema } = asked;
  const question = text ? { text, data: value } : questionOf(value);
  if (objection) question.text = `That answer was not accepted: ${objection}.\n\n${question.text}`;
  const form = response_schema && { schema: response_schema as JsonObject };
  const { parts, data } = (await relay(task, `langgraph:${id}`, question, form)) as RelayedAnswer;
  const given = data === undefined ? parts.find((part) => part.data !== undefined)?.data : data;
  const answer = given === undefined ? partsToText(parts) : given;
  return { asked: value, answer, mayRefuse: mayRefuse(parts, given) };
}

/** Always with text, since many callers read nothing else. */
function questionOf(value: unknown): { text: string; data?: unknown } {
  if (typeof value === 'string') return { text: value };
  if (value == null) return { text: 'An answer is needed to go on.' };
  const words = isJsonObject(value) ? (value.question ?? value.message) : undefined;
  return { text: typeof words === 'string' ? words : JSON.stringify(value), data: value };
}
