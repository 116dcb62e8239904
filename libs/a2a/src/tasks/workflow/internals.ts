import type { Content } from '../../content/content.js';
import type { IncomingFile } from '../../content/incoming-file.js';
import type { InputRequest } from '../../wire/extensions/structured-input.js';
import type { JsonValue } from '../../wire/json.js';
import type { Part } from '../../wire/types.js';
import { reachesContext } from '../caller.js';
import { threadDigest, type ChildTask, type WatchedChild } from '../format/index.js';
import type { TaskHead } from '../store.js';
import type { TaskContext } from '../task-context.js';
import type { Peers } from './peers.js';

/** The parts of an answer and, where the question had a form, its data, which has passed the form's schema. */
export interface RelayedAnswer {
  parts: Part[];
  data?: JsonValue;
}

/** What the client and the bridges to model frameworks need from a run, beyond what handlers get. */
export interface RunInternals {
  readonly threadId: string;
  /** The input's data, as the skill's schema made it if it has one. */
  readonly data: unknown;
  readonly peers: Peers;
  /** The input's files. */
  files(): IncomingFile[];
  /** Whether the next step of this name would get a recorded result. */
  hasStep(name: string): boolean;
  /** Awaits what is not recorded, so that the time it takes does not change the order of the handler's branches. */
  inOrder<T>(work: Promise<T>): Promise<T>;
  /** Records that a child is open or over. Open ones are canceled when this task ends. Rejects if the run is over. */
  trackChild(child: ChildTask, open: boolean): Promise<void>;
  /** Whether the task retries one that had made this call, and had not seen its end. */
  isInherited(callId: string): boolean;
  /** Whether the latest answer under this key was given to a task that this one retries. */
  hasInheritedAnswer(key: string): boolean;
  /** For a run that is over: whether its task is too, so that no other run will want its children. */
  hasEnded(): Promise<boolean>;
  /**
   * A step that waits for a child. When `leave` aborts, the run would rather end than wait: `work` then throws
   * `ChildBusy`, and is called again on this run or a later one. With `suspend`, that is within a few seconds.
   */
  followChild<T>(name: string, work: (leave: AbortSignal) => Promise<T>, suspend: boolean): Promise<T>;
  /** `ask`, for a question that was put elsewhere. `form` is its structured part, if it has one. */
  relay(key: string, question: Content, form?: InputRequest): Promise<RelayedAnswer>;
  /** `relay`, for the question of a child. It gives `undefined` if the child goes on without this task's answer. */
  relayFrom(
    child: WatchedChild,
    key: string,
    question: Content,
    form?: InputRequest,
  ): Promise<RelayedAnswer | undefined>;
}

/** What the work of `followChild` throws as it leaves the child. */
export class ChildBusy extends Error {
  constructor(readonly child: WatchedChild) {
    super('The child is still working.');
  }
}

export const RUN_INTERNALS = Symbol.for('nest-a2a:run');

export function internalsOf(task: TaskContext): RunInternals {
  const internals = (task as { [RUN_INTERNALS]?: RunInternals })[RUN_INTERNALS];
  if (!internals) throw new TypeError('Expected the TaskContext that @CurrentTask() gives to a skill.');
  return internals;
}

/** A digest of the agent, the caller and the context; of the task, where the caller cannot reach its context. */
export function threadIdOf(task: Pick<TaskHead, 'id' | 'agentId' | 'contextId' | 'callerId'>): string {
  const { id, agentId, contextId, callerId } = task;
  const caller = callerId === null ? undefined : { id: callerId };
  return threadDigest(agentId, callerId, reachesContext(caller, contextId) ? contextId : id);
}
