import { applyArtifactUpdate } from '../../../../a2a/src/tasks/state/artifacts.js';
import type { JsonObject } from '../../../../a2a/src/wire/json.js';
import { isFinal } from '../../../../a2a/src/wire/states.js';
import type { Artifact, Message, Task, TaskEvent, TaskStatus } from '../../../../a2a/src/wire/types.js';

export type TimelineItem =
  { status: TaskStatus; message?: undefined } | { message: Message; status?: undefined };

/** All that the agent has said of one task, in events and snapshots. Nothing gets here on the page's own word. */
export class KnownTask {
  contextId?: string;
  status?: TaskStatus;
  artifacts: Artifact[] = [];
  metadata?: JsonObject;
  readonly timeline: TimelineItem[] = [];
  private readonly messageIds = new Set<string>();

  constructor(public id?: string) {}

  get hasEnded(): boolean {
    return this.status !== undefined && isFinal(this.status.state);
  }

  /** The caller's messages, oldest first. */
  get received(): Message[] {
    return this.timeline.flatMap(({ message }) => (message?.role === 'ROLE_USER' ? [message] : []));
  }

  has({ messageId }: Pick<Message, 'messageId'>): boolean {
    return this.messageIds.has(messageId);
  }

  /** Whether the snapshot tells nothing new. Every message changes the status, so it needs no history. */
  matches({ status, artifacts = [], metadata }: Task): boolean {
    const same = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b);
    return (
      sameStatus(status, this.status) && same(metadata, this.metadata) && same(artifacts, this.artifacts)
    );
  }

  apply({ task, message, statusUpdate, artifactUpdate }: TaskEvent): void {
    this.contextId ??= (task ?? message)?.contextId;
    if (message) this.addMessage(message);
    if (artifactUpdate) applyArtifactUpdate(this.artifacts, artifactUpdate);
    if (statusUpdate) this.addStatus(statusUpdate.status);
    if (!task) return;
    for (const earlier of task.history ?? []) {
      if (earlier.messageId !== task.status.message?.messageId) this.addMessage(earlier);
    }
    this.addStatus(task.status);
    [this.id, this.artifacts, this.metadata] = [task.id, task.artifacts ?? [], task.metadata];
  }

  addMessage(message: Message): void {
    if (!this.has(message)) this.timeline.push({ message });
    this.messageIds.add(message.messageId);
  }

  private addStatus(status: TaskStatus): void {
    if (sameStatus(status, this.status)) return;
    this.status = status;
    this.timeline.push({ status });
    if (status.message) this.messageIds.add(status.message.messageId);
    // Only a snapshot says what the task waits for, and that held for the status before.
    if (this.metadata) this.metadata = { ...this.metadata, waitingFor: [] };
  }
}

/** A snapshot repeats the status that was last seen. */
function sameStatus(a: TaskStatus, b: TaskStatus | undefined): boolean {
  return a.state === b?.state && a.timestamp === b.timestamp && a.message?.messageId === b.message?.messageId;
}
