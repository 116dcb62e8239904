import type { Content } from '../../content/content.js';
import type { IncomingFile } from '../../content/incoming-file.js';
import type { InputRequest } from '../../wire/extensions/structured-input.js';
import type { JsonValue } from '../../wire/json.js';
import type { Part } from '../../wire/types.js';
import type { ChildTask } from '../format/index.js';
import type { TaskContext } from '../task-context.js';

/** What the client and the LangGraph bridge need from a run, beyond what handlers get. */
export interface RunInternals {
  /** A digest of the agent, the caller and the context; of the task, where the caller cannot reach its context. */
  readonly threadId: string;
  /** The input's data, as the skill's schema made it if it has one. */
  readonly data: unknown;
  /** The input's files. */
  files(): IncomingFile[];
  /** Records that a child is open or over. Open ones are canceled when this task ends. Rejects if the run is over. */
  trackChild(child: ChildTask, open: boolean): Promise<void>;
  /**
   * `ask`, for a question that another agent put. `form` is its structured part, if it has one. Gives the
   * answer's parts and, with a form, its data, which has passed the form's schema.
   */
  relay(key: string, question: Content, form?: InputRequest): Promise<{ parts: Part[]; data?: JsonValue }>;
}

export const RUN_INTERNALS = Symbol.for('nest-a2a:run');

export function internalsOf(task: TaskContext): RunInternals {
  const internals = (task as { [RUN_INTERNALS]?: RunInternals })[RUN_INTERNALS];
  if (!internals) throw new TypeError('Expected the TaskContext that @CurrentTask() gives to a skill.');
  return internals;
}

/** Who a child worked for. The task may have ended in another process, so there is no run to offer. */
export type ParentTask = Pick<TaskContext, 'id' | 'contextId' | 'caller' | 'metadata'>;

type CancelChild = (taskId: string, parent: ParentTask) => Promise<unknown>;

const peers = new Map<string, CancelChild>();

/** Lets any task that ends in this process cancel its children at `peer`, even one that was waiting. */
export function registerPeer(peer: string, cancel: CancelChild): void {
  peers.set(peer, cancel);
}

export function findPeer(peer: string): CancelChild | undefined {
  return peers.get(peer);
}
