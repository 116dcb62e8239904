import type { ChildTask, Entry } from '../format/index.js';
import { leftByChild, type RunServices } from '../workflow/index.js';
import { attentionOf, TaskWriter, type TaskFold } from '../state/index.js';

/** The log of a task that has ended, which only its clean-up adds to. Its state stays as it is. */
export class EndedTask {
  private writing: Promise<void> = Promise.resolve();

  constructor(
    public fold: TaskFold,
    private readonly services: RunServices,
  ) {}

  /** Adds the entry after whatever is there by then, unless it `isKnown` there, and sets the alarm for what is left to do. */
  add(entry: Entry, isKnown?: (fold: TaskFold) => boolean): Promise<void> {
    return (this.writing = this.writing.then(() => this.write(entry, isKnown)));
  }

  /** Takes on this open child's commit, or its work in doubt. */
  async inherit(child: ChildTask): Promise<void> {
    const entry = await leftByChild(this.fold, child, this.services);
    // Another process may have closed the child by now.
    const isClosed = ({ journal }: TaskFold): boolean =>
      !journal.children.has(`${child.peer} ${child.taskId}`);
    if (entry) await this.add(entry, entry.type === 'child' ? isClosed : undefined);
  }

  async setAlarm(at: number | null): Promise<void> {
    await this.writing;
    await this.services.log.alarms.setAlarm(this.fold, at);
  }

  private async write(entry: Entry, isKnown?: (fold: TaskFold) => boolean): Promise<void> {
    const { log, alarms } = this.services;
    while (!isKnown?.(this.fold)) {
      const writer = new TaskWriter(this.fold);
      writer.add(entry);
      const append = writer.take();
      append.write.head = { attention: attentionOf(this.fold) };
      append.write.alarmAt = alarms.timeFor(this.fold);
      if ((await log.append(() => append)).outcome === 'written') return;
      const latest = await log.latest(this.fold.id);
      if (!latest) throw new Error('The task has been deleted.');
      this.fold = latest;
    }
  }
}
