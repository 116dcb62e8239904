import type { RunnableConfig } from '@langchain/core/runnables';
import { Command, INTERRUPT, isInterrupted, type Interrupt } from '@langchain/langgraph';
import { TaskFailedException } from '../tasks/exceptions.js';
import { digest } from '../tasks/format/index.js';
import type { TaskContext } from '../tasks/task-context.js';
import { AnswerStream, type MessageEvent } from './answer-stream.js';
import { FileWatch } from './file-watch.js';
import { graphInput } from './graph-input.js';
import { compiledOf, messagesOf, outputOf, withHandlers, type Graph } from './graph.js';
import { withMendedHistory } from './history.js';
import { objectionIn } from './objection.js';
import type { RunGraphOptions } from './options.js';
import { defaultOutputMapper, type GraphResult } from './output-mapper.js';
import { asReview, type GraphQuestion } from './review.js';
import { ToolScanner } from './tool-scanner.js';

/** The id of a caller's message is a digest. Those that a graph adds itself are UUIDs. */
const CALLER_MESSAGE = /^[\w-]{43}$/;

export interface GraphRun {
  graph: Graph;
  task: TaskContext;
  threadId: string;
  options: RunGraphOptions<never>;
}

/** Where a graph waits for answers. */
export interface Pause {
  interrupts: GraphQuestion[];
  checkpointId?: string;
  /** The id of the caller's message in the thread. */
  messageId?: string;
  /** Why the graph did not take the last answer to these interrupts. */
  objection?: string;
  /** See `ToolScanner.published`. */
  published: string[];
}

/** How a leg (a graph's run from an input or an answer to its next stop) ended. Stored as a step's result. */
export type LegEnd = { result: GraphResult } | Pause;

export async function startLeg(run: GraphRun, messageId: string): Promise<LegEnd> {
  const scanner = new ToolScanner(run.task, run.options, new Set());
  let input = await graphInput(run.task, run.options.input, messageId);
  const compiled = compiledOf(run.graph);
  if (compiled.checkpointer) {
    let saved = await compiled.getState(configOf(run));
    const wasCutShort = saved.tasks.length > 0 && saved.tasks.every((task) => task.interrupts.length === 0);
    // Read by its id, a checkpoint is without the writes of an unfinished step, which new input discards.
    if (saved.tasks.length > 0) saved = await compiled.getState(saved.config);
    const history = messagesOf(saved.values);
    // After a crash the message is there already, and the artifacts of what followed it have been reset.
    const own = history.findIndex(({ id }) => id === messageId);
    // Other turns have come since, and under its old id the message would stay behind them.
    if (
      own >= 0 &&
      history.slice(own + 1).some(({ type, id = '' }) => type === 'human' && CALLER_MESSAGE.test(id))
    )
      return startLeg(run, digest([messageId]));
    scanner.ignore(own < 0 ? history : history.slice(0, own));
    input = withMendedHistory(input, run.graph, history, wasCutShort && own < 0);
  }
  return follow(run, input, scanner, { messageId });
}

/** With no `answers`, the graph goes back to the pause and asks again. */
export async function resumeLeg(
  run: GraphRun,
  pause: Pause,
  answers: Record<string, unknown> | undefined,
): Promise<LegEnd> {
  const compiled = compiledOf(run.graph);
  const config = configOf(run, pause.checkpointId);
  const saved = compiled.checkpointer ? await compiled.getState(config) : undefined;
  if (!saved?.createdAt) {
    throw new TaskFailedException(
      'The checkpoint at which this task was waiting is gone, so send the request again. ' +
        'A graph needs a durable checkpointer to outlive a restart.',
    );
  }
  const scanner = new ToolScanner(run.task, run.options, new Set(pause.published));
  scanner.ignore(messagesOf(saved.values));
  try {
    // The checkpoint is named because the thread's latest one may by now be another task's.
    return await follow(run, answers ? new Command({ resume: answers }) : null, scanner, pause);
  } catch (error) {
    const objection = objectionIn(error);
    if (objection === undefined) throw error;
    const { tasks } = await compiled.getState(configOf(run));
    const refused = tasks.flatMap((task) => (task.error ? task.interrupts.map(({ id }) => id) : []));
    const interrupts = pause.interrupts.filter(({ id }) => refused.includes(id));
    return {
      ...pause,
      interrupts: interrupts.length > 0 ? interrupts : pause.interrupts,
      published: [...scanner.published],
      objection,
    };
  }
}

async function follow(
  run: GraphRun,
  input: unknown,
  scanner: ToolScanner,
  { checkpointId, messageId }: Pick<Pause, 'checkpointId' | 'messageId'>,
): Promise<LegEnd> {
  const { graph, task, options } = run;
  const answer = new AnswerStream(task);
  const files = new FileWatch(task, messageId);
  const entered = new Set(['']);
  // A subgraph's interrupt is reported again by each graph above it.
  let interrupts: Map<string | undefined, Interrupt<unknown>> | undefined;
  let state: unknown;

  const watched = withHandlers(graph, options.config, [answer, files]);
  const events = await watched.graph.stream(input, {
    ...configOf(run, checkpointId),
    callbacks: watched.callbacks,
    signal: options.config?.signal ? AbortSignal.any([task.signal, options.config.signal]) : task.signal,
    streamMode: ['values', 'checkpoints', ...(options.streaming === false ? [] : ['messages'])],
    subgraphs: true,
  });
  try {
    for await (const [path, mode, payload] of events) {
      const subgraph = path.join('|');
      if (mode === 'messages') {
        await answer.take(payload as MessageEvent);
      } else if (mode === 'checkpoints') {
        if (!subgraph)
          checkpointId = (payload as { config: RunnableConfig }).config.configurable?.checkpoint_id;
      } else if (isInterrupted(payload)) {
        interrupts ??= new Map();
        for (const interrupt of payload[INTERRUPT]) interrupts.set(interrupt.id, interrupt);
      } else if (entered.has(subgraph)) {
        if (!subgraph) state = payload;
        await scanner.scan(messagesOf(payload));
      } else {
        entered.add(subgraph);
        scanner.ignore(messagesOf(payload));
      }
    }
  } catch (error) {
    throw files.explain(error);
  }

  if (!interrupts) {
    const output = outputOf(graph, state ?? {});
    const { outputMapper = () => defaultOutputMapper(thisTurn(output, messageId)) } = options;
    return { result: await outputMapper(output as never) };
  }
  if (interrupts.size === 0 || interrupts.has(undefined)) {
    throw new Error(
      'The graph stopped at a breakpoint, which asks nothing. Call interrupt() in a node instead.',
    );
  }
  const questions = [...interrupts.values()].map(asReview);
  return { interrupts: questions, checkpointId, messageId, published: [...scanner.published] };
}

/** The state without the messages of earlier turns, whose answers are not this one's. */
function thisTurn(state: unknown, messageId: string | undefined): unknown {
  const messages = messagesOf(state);
  const own = messages.findIndex(({ id }) => id !== undefined && id === messageId);
  return own > 0 ? { ...(state as object), messages: messages.slice(own) } : state;
}

function configOf({ threadId, options: { config } }: GraphRun, checkpointId?: string): RunnableConfig {
  const checkpoint = checkpointId && { checkpoint_id: checkpointId };
  return { ...config, configurable: { ...config?.configurable, thread_id: threadId, ...checkpoint } };
}
