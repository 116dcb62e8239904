import type { RunnableConfig } from '@langchain/core/runnables';
import { Command, INTERRUPT, isInterrupted, type Interrupt } from '@langchain/langgraph';
import { TaskFailedException } from '../tasks/exceptions.js';
import type { TaskContext } from '../tasks/task-context.js';
import { answerStream, type MessageEvent } from './answer-stream.js';
import { closeToolCalls, graphInput } from './graph-input.js';
import { messagesOf, outputOf, type Graph } from './graph.js';
import type { RunGraphOptions } from './options.js';
import { defaultOutputMapper, type GraphResult } from './output-mapper.js';
import { ToolScanner } from './tool-scanner.js';

export interface GraphRun {
  graph: Graph;
  task: TaskContext;
  threadId: string;
  options: RunGraphOptions<never>;
}

/** Where a graph waits for answers. */
export interface Pause {
  interrupts: Interrupt<unknown>[];
  checkpointId?: string;
  /** See `ToolScanner.published`. */
  published: string[];
}

/** How a leg (a graph's run from an input or an answer to its next stop) ended. Stored as a step's result. */
export type LegEnd = { result: GraphResult } | Pause;

export async function startLeg(run: GraphRun, messageId: string): Promise<LegEnd> {
  const scanner = new ToolScanner(run.task, run.options, new Set());
  let input = await graphInput(run.task, run.options.input, messageId);
  if (run.graph.checkpointer) {
    let saved = await run.graph.getState(configOf(run));
    // Read by its id, a checkpoint is without the writes of an unfinished step, which new input discards.
    if (saved.tasks.length > 0) saved = await run.graph.getState(saved.config);
    const history = messagesOf(saved.values);
    // After a crash the message is there already, and the artifacts of what followed it have been reset.
    const own = history.findIndex(({ id }) => id === messageId);
    scanner.ignore(own < 0 ? history : history.slice(0, own));
    input = closeToolCalls(input, history);
  }
  return follow(run, input, scanner);
}

export async function resumeLeg(
  run: GraphRun,
  pause: Pause,
  answers: Record<string, unknown>,
): Promise<LegEnd> {
  const saved = run.graph.checkpointer
    ? await run.graph.getState(configOf(run, pause.checkpointId))
    : undefined;
  if (!saved?.createdAt) {
    throw new TaskFailedException(
      'The checkpoint at which this task was waiting is gone, so send the request again. ' +
        'A graph needs a durable checkpointer to outlive a restart.',
    );
  }
  const scanner = new ToolScanner(run.task, run.options, new Set(pause.published));
  scanner.ignore(messagesOf(saved.values));
  // The checkpoint is named because the thread's latest one may by now be another task's.
  return follow(run, new Command({ resume: answers }), scanner, pause.checkpointId);
}

async function follow(run: GraphRun, input: unknown, scanner: ToolScanner, from?: string): Promise<LegEnd> {
  const { graph, task, options } = run;
  const streamToken = answerStream(task);
  const entered = new Set(['']);
  // A subgraph's interrupt is reported again by each graph above it.
  let interrupts: Map<string | undefined, Interrupt<unknown>> | undefined;
  let checkpointId = from;
  let state: unknown;

  const events = await graph.stream(input, {
    ...configOf(run, from),
    signal: options.config?.signal ? AbortSignal.any([task.signal, options.config.signal]) : task.signal,
    streamMode: ['values', 'messages', 'checkpoints'],
    subgraphs: true,
  });
  for await (const [path, mode, payload] of events) {
    const subgraph = path.join('|');
    if (mode === 'messages') {
      await streamToken(payload as MessageEvent);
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

  if (!interrupts) {
    const { outputMapper = defaultOutputMapper } = options;
    return { result: await outputMapper(outputOf(graph, state ?? {}) as never) };
  }
  if (interrupts.size === 0 || interrupts.has(undefined)) {
    throw new Error(
      'The graph stopped at a breakpoint, which asks nothing. Call interrupt() in a node instead.',
    );
  }
  return { interrupts: [...interrupts.values()], checkpointId, published: [...scanner.published] };
}

function configOf({ threadId, options: { config } }: GraphRun, checkpointId?: string): RunnableConfig {
  const checkpoint = checkpointId && { checkpoint_id: checkpointId };
  return { ...config, configurable: { ...config?.configurable, thread_id: threadId, ...checkpoint } };
}
