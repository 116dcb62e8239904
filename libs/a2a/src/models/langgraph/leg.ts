import { ensureConfig, mergeConfigs } from '@langchain/core/runnables';
import {
  Command,
  INTERRUPT,
  isInterrupted,
  type CheckpointTuple,
  type Interrupt,
  type StateSnapshot,
} from '@langchain/langgraph';
import { TaskFailedException } from '../../tasks/exceptions.js';
import { digest } from '../../tasks/format/index.js';
import type { TaskContext } from '../../tasks/task-context.js';
import { Branches, scopeOf } from '../../tasks/workflow/index.js';
import { AnswerStream, type MessageEvent } from './answer-stream.js';
import { callsInDoubt } from './calls-in-doubt.js';
import { Checkpoints, stampOf } from './checkpoints.js';
import { FileWatch } from './file-watch.js';
import { graphInput } from './graph-input.js';
import { compiledOf, messagesOf, missingNode, outputOf, type Graph } from './graph.js';
import { withRepairedHistory } from './history.js';
import { NodeScopes } from './node-scopes.js';
import { asReview, objectionIn, type GraphQuestion } from './interrupts.js';
import type { RunGraphOptions } from './options.js';
import { defaultOutputMapper, thisTurn, type GraphResult } from './output-mapper.js';
import { Refusals, type GraphAnswer } from './refusals.js';
import { assertOwnThread, writerOf } from './threads.js';
import { ToolScanner } from './tool-scanner.js';

const BREAKPOINT = 'The graph has a breakpoint, which asks nothing. Call interrupt() in a node instead.';

export interface GraphRun {
  graph: Graph;
  task: TaskContext;
  tenant: string | null;
  skillId: string | undefined;
  options: RunGraphOptions<never>;
  /** By the interrupt's id, oldest first. */
  answers: Map<string | undefined, GraphAnswer>;
}

/** One call of `runGraph` in its thread. */
interface GraphTurn {
  threadId: string;
  /** The id of the caller's message in the thread. */
  messageId: string;
  /** The checkpoint that it began from, and the one at which it last waited. */
  baseId?: string;
  checkpointId?: string;
  /** See `ToolScanner`. Only format 1 kept these here. */
  published?: string[];
}

/** Where a graph waits for answers. `objection` says why it did not take the last ones. */
export type GraphPause = Omit<GraphTurn, 'threadId'> & {
  threadId?: string;
  interrupts: GraphQuestion[];
  objection?: string;
};

/** How a leg ended. Stored as a step's result. */
export type LegEnd = { result: GraphResult } | GraphPause;

/** One leg of a graph's run: from an input or an answer to its next stop, as the work of a step. */
export class Leg {
  private readonly branches: Branches;
  private readonly refusals: Refusals;
  private readonly scanner: ToolScanner;
  private readonly checkpoints: Checkpoints | undefined;
  private readonly compiled: Graph;
  private checkpointer: unknown;
  private inDoubt: unknown[] = [];

  constructor(
    private readonly run: GraphRun,
    private readonly turn: GraphTurn,
  ) {
    const { threadId, messageId, published } = turn;
    this.compiled = compiledOf(run.graph);
    const { checkpointer } = this.compiled;
    this.branches = new Branches(run.task);
    this.branches.canGoOn = Boolean(checkpointer);
    this.refusals = new Refusals(this.branches, run.answers);
    this.scanner = new ToolScanner(run.task, run.options, this.branches, messageId, published);
    if (checkpointer)
      this.checkpoints = new Checkpoints(checkpointer, threadId, {
        messageId,
        tenant: run.tenant,
        writer: writerOf(run.skillId, this.compiled),
        passed: [],
      });
  }

  async go(): Promise<LegEnd> {
    const { answers } = this.run;
    // Going on from a checkpoint would pass a breakpoint.
    if (this.compiled.interruptBefore?.length || this.compiled.interruptAfter?.length)
      throw new Error(BREAKPOINT);
    // An `interrupt()` that has an answer does not show its value, so the graph first has to ask again.
    const { given } = this.refusals;
    let objection: string | undefined;
    for (let input = await this.begin(); ;) {
      const end = await this.stream(input).catch((error: unknown) => {
        objection = objectionIn(error);
        if (objection === undefined || !(input instanceof Command)) throw error;
        return this.stream(null);
      });
      if (!end.interrupts) return { result: await this.resultOf(end.state) };
      const due = end.interrupts.filter(
        ({ id, value }) => !given.has(id) && answers.has(id) && isSame(answers.get(id)?.asked, value),
      );
      if (due.length === 0) return this.pause(end.interrupts, objection);
      for (const { id } of due) given.add(id);
      input = new Command({ resume: Object.fromEntries(due.map(({ id }) => [id, answers.get(id)?.answer])) });
    }
  }

  /** Takes the thread, and gives the graph's input: `null` where it goes on from a checkpoint. */
  private async begin(): Promise<unknown> {
    const { branches, checkpoints, turn, run } = this;
    const begun = branches.recorded('langgraph:begun', turn.messageId);
    const note = (): Promise<void> => branches.record('langgraph:begun', turn.messageId, turn.baseId);
    const read = (): Promise<unknown> => graphInput(run.task, run.options.input, turn.messageId);
    const input = begun || turn.checkpointId ? null : await branches.open(turn.messageId).enter(read);
    await branches.finish(turn.messageId);
    if (!checkpoints) {
      if (input !== null) return note().then(() => input);
      throw new TaskFailedException(
        'The graph was cut short, and starting it again would repeat its work. It needs a checkpointer to go on.',
      );
    }

    const { stamp } = checkpoints;
    stamp.ticket = await branches.lock(turn.threadId, stampOf(await checkpoints.get())?.ticket);
    const latest = await checkpoints.get(
      input === null ? undefined : run.options.config?.configurable?.checkpoint_id,
    );
    if (input !== null) {
      if (run.options.config?.configurable?.thread_id === undefined) assertOwnThread(stamp, stampOf(latest));
      checkpoints.headId = turn.baseId = latest?.checkpoint.id;
      this.checkpointer = checkpoints.forGraph(branches.signal, { onStored: note });
      return latest ? this.withHistory(input) : input;
    }

    turn.baseId ??= begun?.value as string | undefined;
    const fromId = turn.checkpointId ?? turn.baseId;
    const headId = (checkpoints.headId = (await checkpoints.findOwn(fromId)) ?? turn.checkpointId);
    const head = headId && (headId === latest?.checkpoint.id ? latest : await checkpoints.get(headId));
    if (!head || !latest) {
      throw new TaskFailedException(
        'The checkpoint at which this task had stopped is gone, so send the request again. ' +
          'A graph needs a durable checkpointer to outlive a restart.',
      );
    }
    stamp.passed = [...(stampOf(head)?.passed ?? []), ...(head === latest ? [] : [latest.checkpoint.id])];
    await this.readEarlierTurns();
    if (fromId) this.scanner.ignore(messagesOf((await this.stateAt(fromId)).values));
    const onRead = (tuple: CheckpointTuple): void => {
      this.refusals.onRead(tuple);
      const node = missingNode(this.compiled, tuple);
      if (!node) return;
      branches.differ(`The graph stopped before the node "${node}", which it no longer has.`, 'fails it');
      // It would end as if all were done.
      throw new TaskFailedException('The graph has changed, so this task cannot go on.');
    };
    const onFinish = (node: string): Promise<void> => this.refusals.onFinish(node);
    this.checkpointer = checkpoints.forGraph(branches.signal, { onRead, onFinish });
    return null;
  }

  /** The state that the turn began from, and those of the turns that it lacks. Notes the calls that must not be repeated. */
  private async readEarlierTurns(): Promise<StateSnapshot[]> {
    const states: StateSnapshot[] = [];
    const ids = new Set([this.turn.baseId ?? []].flat());
    for (const id of ids) {
      // Read by its id, a checkpoint is without the writes of an unfinished step, which new input discards.
      const state = await this.stateAt(id);
      states.push(state);
      for (const passed of stampOf(state)?.passed ?? []) ids.add(passed);
    }
    this.inDoubt = await callsInDoubt(
      scopeOf(this.run.task).run,
      states.map(({ values }) => messagesOf(values)),
    );
    return states;
  }

  private async withHistory(input: unknown): Promise<unknown> {
    const states = await this.readEarlierTurns();
    const histories = states.map(({ values }) => messagesOf(values));
    const tasks = states[0]?.tasks ?? [];
    this.scanner.ignore(histories.flat());
    const wasCutShort = tasks.length > 0 && tasks.every((task) => task.interrupts.length === 0);
    return withRepairedHistory(input, this.compiled, histories, wasCutShort);
  }

  private stateAt(checkpoint_id: string): ReturnType<Graph['getState']> {
    return this.compiled.getState({ configurable: { thread_id: this.turn.threadId, checkpoint_id } });
  }

  private async stream(input: unknown): Promise<{ state?: unknown; interrupts?: Interrupt<unknown>[] }> {
    const { branches, scanner, turn } = this;
    const { graph, task, options } = this.run;
    const { config, streaming } = options;
    const answer = new AnswerStream(task, graph, streaming);
    const files = new FileWatch(task, turn.messageId);
    const entered = new Set(['']);
    // A subgraph's interrupt is reported again by each graph above it.
    let interrupts: Map<string | undefined, Interrupt<unknown>> | undefined;
    let state: unknown;

    // Callbacks in a call replace those of a runnable around it, such as the app's tracing.
    const handlers = { callbacks: [answer, files, new NodeScopes(branches, this.inDoubt)] };
    const events = await graph.stream(input, {
      ...config,
      configurable: {
        ...config?.configurable,
        thread_id: turn.threadId,
        checkpoint_id: undefined,
        __pregel_checkpointer: this.checkpointer,
      },
      callbacks: mergeConfigs({ callbacks: ensureConfig(config).callbacks }, handlers).callbacks,
      signal: AbortSignal.any([branches.signal, config?.signal ?? []].flat()),
      streamMode: streaming === false ? ['values'] : ['values', 'messages'],
      subgraphs: true,
      // No node begins until those before it are stored as finished.
      durability: 'sync',
    });
    try {
      for await (const [path, mode, payload] of events) {
        const subgraph = path.join('|');
        if (mode === 'messages') {
          await answer.take(payload as MessageEvent);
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
      branches.signal.throwIfAborted();
      throw files.explain(error);
    }
    if (interrupts?.size === 0 || interrupts?.has(undefined)) throw new Error(BREAKPOINT);
    return { state, interrupts: interrupts && [...interrupts.values()] };
  }

  private pause(raised: Interrupt<unknown>[], objection?: string): GraphPause {
    if (this.branches.areBehind)
      this.branches.differ(`A node asks ${JSON.stringify(raised[0]?.value)} before steps that it has done.`);
    const refused = raised.filter(({ id }) => this.refusals.given.has(id));
    const interrupts = (refused.length > 0 ? refused : raised).map(asReview);
    return { ...this.turn, checkpointId: this.checkpoints?.headId, interrupts, objection };
  }

  private async resultOf(state: unknown = {}): Promise<GraphResult> {
    const { checkpoints, turn } = this;
    const { outputMapper } = this.run.options;
    const output = outputOf(this.compiled, state);
    if (outputMapper) return outputMapper(output as never);
    const versionsAt = async (id?: string) => (await checkpoints?.get(id))?.checkpoint.channel_versions ?? {};
    const [before, after] = turn.baseId
      ? await Promise.all([turn.baseId, checkpoints?.headId].map(versionsAt))
      : [];
    const isOld = (key: string): boolean => before?.[key] !== undefined && before[key] === after?.[key];
    return defaultOutputMapper(thisTurn(output, turn.messageId, isOld));
  }
}

/** As with `ask`, a question is known by its `about` where both have one, and else by its content. */
function isSame(...values: [unknown, unknown]): boolean {
  const abouts = values.map((value) => (Object(value) as { about?: unknown }).about);
  const [one, other] = abouts.includes(undefined) ? values : abouts;
  return digest(one) === digest(other);
}
