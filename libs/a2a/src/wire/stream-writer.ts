import type { Dialect } from './dialects.js';
import { isActive, isFinal } from './states.js';
import type { TaskEvent, TaskState, TaskStatusUpdate } from './types.js';

/** Writes the events of one stream in a dialect, and knows which status closes it. */
export class StreamWriter {
  /** The status of a snapshot that is already the stream's last. */
  private unannounced: TaskStatusUpdate | undefined;

  constructor(
    private readonly dialect: Dialect,
    private readonly kind: 'send' | 'subscription',
  ) {}

  write(event: TaskEvent): unknown {
    const { task, statusUpdate } = event;
    if (statusUpdate) this.unannounced = undefined;
    if (task && this.dialect.marksFinal && this.closes(task.status.state)) {
      this.unannounced = { taskId: task.id, contextId: task.contextId, status: task.status };
    }
    return this.dialect.event(event, statusUpdate !== undefined && this.closes(statusUpdate.status.state));
  }

  /** What is still owed at the end: 0.3 callers wait for a final status, even after a snapshot that says it all. */
  end(): unknown[] {
    return this.unannounced ? [this.dialect.event({ statusUpdate: this.unannounced }, true)] : [];
  }

  private closes(state: TaskState): boolean {
    return this.kind === 'send' ? !isActive(state) : isFinal(state);
  }
}
