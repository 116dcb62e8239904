import { interrupt } from '@langchain/langgraph';
import { Logger } from '@nestjs/common';
import { content, type Content } from '../content/content.js';
import { partsToText } from '../content/parts.js';
import { checkKnown } from '../settings/known-options.js';
import {
  hasInheritedAnswer,
  hasStep,
  inputOf,
  ownStep,
  relay,
  type RelayedAnswer,
} from '../tasks/workflow/index.js';
import type { TaskContext } from '../tasks/task-context.js';
import { isJsonObject, type JsonObject } from '../wire/json.js';
import { compiledOf, type Graph, type RunnableGraph } from './graph.js';
import { resumeLeg, startLeg, type GraphRun, type LegEnd, type Pause } from './leg.js';
import type { RunGraphOptions } from './options.js';
import type { GraphQuestion } from './review.js';
import { inTurn } from './threads.js';

/** An older `interrupt()` drops its second argument, so nothing shows whether a graph gave one. */
let mustWarnOfSchemas = interrupt.length < 2;

/**
 * Runs a LangGraph graph on the task's message, and gives the result for the skill to return. Meanwhile
 * the answer's tokens stream, parts in tools' results become artifacts, and `interrupt()` asks the caller.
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
  const threadId = String(options.config?.configurable?.thread_id ?? inputOf(task).threadId);
  const run: GraphRun = { graph: graph as unknown as Graph, task, threadId, options };

  // An answer runs the handler again from the top. As steps, the legs that are done do not run again.
  let end = await legStep(run, 'langgraph:start', (key) => startLeg(run, key));
  for (let turn = 0; 'interrupts' in end; turn++) {
    const pause = end;
    const answers: Record<string, unknown> = {};
    for (const asked of pause.interrupts) answers[String(asked.id)] = await ask(task, asked, pause.objection);
    // A name of its own keeps the keys of the steps inside the leg that follows.
    const rewind = `langgraph:rewind ${turn}`;
    end =
      hasStep(task, rewind) || isSpent(task, pause)
        ? await legStep(run, rewind, () => resumeLeg(run, pause, undefined))
        : await legStep(run, 'langgraph:resume', () => resumeLeg(run, pause, answers));
  }
  return typeof end.result === 'string' ? end.result : content(end.result);
}

function legStep(run: GraphRun, name: string, leg: (key: string) => Promise<LegEnd>): Promise<LegEnd> {
  return ownStep(run.task, name, async ({ idempotencyKey }) => {
    const work = (): Promise<LegEnd> => {
      run.task.signal.throwIfAborted();
      return leg(idempotencyKey);
    };
    try {
      return await (compiledOf(run.graph).checkpointer ? inTurn(run.threadId, work) : work());
    } catch (cause) {
      if ((cause as { lc_error_code?: string } | undefined)?.lc_error_code !== 'MISSING_CHECKPOINTER')
        throw cause;
      throw new Error('The graph called interrupt(), so compile it with a checkpointer.', { cause });
    }
  });
}

/** A failed task may have given the graph these answers already. Given twice, they would also answer its next question. */
function isSpent(task: TaskContext, { interrupts }: Pause): boolean {
  return (
    !hasStep(task, 'langgraph:resume') &&
    interrupts.some(({ id }) => hasInheritedAnswer(task, `langgraph:${id}`))
  );
}

async function ask(task: TaskContext, asked: GraphQuestion, objection?: string): Promise<unknown> {
  const { id, value, text, response_schema } = asked;
  if (mustWarnOfSchemas && !response_schema) {
    mustWarnOfSchemas = false;
    new Logger('runGraph').warn(
      "This @langchain/langgraph ignores interrupt()'s responseSchema, so answers are not checked. That needs 1.4.16 or later.",
    );
  }
  const question = text ? { text, data: value } : questionOf(value);
  if (objection) question.text = `That answer was not accepted: ${objection}.\n\n${question.text}`;
  const form = response_schema && { schema: response_schema as JsonObject };
  const { parts, data } = (await relay(task, `langgraph:${id}`, question, form)) as RelayedAnswer;
  if (data !== undefined) return data;
  const dataPart = parts.find((part) => part.data !== undefined);
  return dataPart ? dataPart.data : partsToText(parts);
}

/** Always with text, since many callers read nothing else. */
function questionOf(value: unknown): { text: string; data?: unknown } {
  if (typeof value === 'string') return { text: value };
  if (value == null) return { text: 'An answer is needed to go on.' };
  const words = isJsonObject(value) ? (value.question ?? value.message) : undefined;
  return { text: typeof words === 'string' ? words : JSON.stringify(value), data: value };
}
