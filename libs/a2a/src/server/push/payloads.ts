import { joinText, type TaskFold } from '../../tasks/state/index.js';
import { eventsOf, type ArtifactEntry, type Entry } from '../../tasks/format/index.js';
import { withoutFileBytes } from '../../tasks/reading/index.js';
import type { TaskLog, TaskVersion } from '../../tasks/log/index.js';
import type { TaskHead } from '../../tasks/store.js';
import type { ProtocolVersion, Task, TaskEvent } from '../../wire/types.js';
import { legacyTask } from '../../wire/legacy/write-json.js';
import { MemoryCache, weightOf, weightOfFold } from '../../platform/back-pressure/index.js';
import { isActive } from '../../wire/states.js';
import type { DeliveryNotes } from './webhook.js';

/** One delivery, and the version of the task that it brings its receiver to. No body where there is nothing to say. */
export interface Payload {
  body?: object;
  through: number;
}

const READ_BYTES = 256 * 1024;
/** Receivers' body parsers often stop at 100 kB. */
const JOINED_CHARS = 16_000;

/** Reads one webhook's deliveries from a task's log. */
export class Payloads {
  private entries: Entry[] = [];
  /** The version that `entries` follow. */
  private start = 0;

  constructor(
    private readonly log: TaskLog,
    private readonly folds: FoldCache,
    private readonly key: string,
  ) {}

  /** The delivery that follows `cursor`; `undefined` if the task has been removed. */
  async next(
    head: TaskHead,
    protocol: ProtocolVersion,
    cursor: number,
    notes: DeliveryNotes,
  ): Promise<Payload | undefined> {
    const end = notes.through ?? head.version;
    const legacy = protocol === '0.3';
    if (notes.snapshot) return this.snapshot(head, end, legacy);

    let joined: ArtifactEntry | undefined;
    for (let at = cursor; at < end; at++) {
      const entry = await this.entryAfter(head.id, at);
      if (!entry) return undefined;
      if (joined) {
        const longer = join(joined, entry);
        if (!longer) return { body: eventsOf(head, [joined])[0], through: at };
        joined = longer;
      } else if (entry.type === 'status') {
        return legacy
          ? this.snapshot(head, at + 1, legacy)
          : { body: eventsOf(head, [entry])[0], through: at + 1 };
      } else if (entry.type === 'artifact' && !legacy) {
        joined = entry;
      }
    }
    return { body: joined && eventsOf(head, [joined])[0], through: end };
  }

  private async snapshot({ id }: TaskHead, version: number, legacy: boolean): Promise<Payload | undefined> {
    const see = (fold: TaskFold): Task => withoutFileBytes(fold.toTask());
    const task = await (legacy
      ? this.folds.view(this.key, { id, version }, (after) => this.entryAfter(id, after), see)
      : this.log.view({ id, version }, see));
    return task && { body: legacy ? legacyTask(task) : ({ task } satisfies TaskEvent), through: version };
  }

  private async entryAfter(taskId: string, version: number): Promise<Entry | undefined> {
    if (!this.entries[version - this.start]) {
      this.entries = (await this.log.read(taskId, version, READ_BYTES)).entries;
      this.start = version;
    }
    return this.entries[version - this.start];
  }
}

/** Two text chunks that have piled up, as one. */
function join(first: ArtifactEntry, second: Entry): ArtifactEntry | undefined {
  if (second.type !== 'artifact' || !second.append || first.lastChunk) return undefined;
  const [a, ...moreA] = first.artifact.parts;
  const [b, ...moreB] = second.artifact.parts;
  const alike = first.artifact.artifactId === second.artifact.artifactId && moreA.length + moreB.length === 0;
  const part = a && b && alike ? joinText(a, b) : undefined;
  if (!part || (part.text?.length ?? 0) > JOINED_CHARS) return undefined;
  return { ...first, artifact: { ...first.artifact, parts: [part] }, lastChunk: second.lastChunk };
}

/** A 0.3 webhook gets the whole task at each status. Its fold is kept from one to the next, or each would reread the log. */
export class FoldCache {
  private readonly kept = new MemoryCache<{ fold: TaskFold; weight: number }>();

  constructor(private readonly log: TaskLog) {}

  /** What `see` takes from the task at this version. `read` gives the entry that follows a version. */
  async view<T>(
    key: string,
    task: TaskVersion,
    read: (after: number) => Promise<Entry | undefined>,
    see: (fold: TaskFold) => T,
  ): Promise<T | undefined> {
    const before = this.kept.get(key);
    this.kept.delete(key);
    const known = before && before.fold.version <= task.version ? before : undefined;
    const fold = known?.fold ?? (await this.log.load(task));
    if (!fold) return undefined;
    let weight = known?.weight ?? weightOfFold(fold);
    while (fold.version < task.version) {
      const entry = await read(fold.version);
      if (!entry) return undefined;
      fold.apply(entry, 0);
      // A status takes the place of the last.
      if (entry.type !== 'status' || entry.question) weight += weightOf(entry);
    }
    if (isActive(fold.status.state)) this.kept.set(key, { fold, weight }, weight);
    return see(fold);
  }

  close(): void {
    this.kept.clear();
  }
}
