import type { Task, TaskEvent, TaskState } from '../../wire/types.js';
import { PAGE_BYTES, taskNotFound, type Cursor } from './cursor.js';
import { eventsOf, type Entry, type TaskIds } from '../format/index.js';
import { EVENT_BYTES, fitSnapshot, splitEvent, withoutFileBytes } from './event-size.js';
import type { TaskFold } from '../state/index.js';
import type { Page, TaskLog } from '../log/index.js';

/** How a stream begins. It holds no more than a few events, however large the task is. */
export interface Opening {
  task: Task;
  /** The version that `task` shows. */
  version: number;
  /** Artifacts too large for the snapshot, which follow it. */
  leftOut?: Set<string>;
  /** Entries after `version` that are stored already. The cursor starts after them. */
  ahead?: Page;
}

export function openingOf(fold: TaskFold, historyLength?: number): Opening {
  const task = withoutFileBytes(fold.toTask(historyLength));
  return { version: fold.version, ...(fold.bytes > EVENT_BYTES ? fitSnapshot(task) : { task }) };
}

/** A snapshot and then every later event, in batches, up to the first status for which `closes` holds. */
export function eventStream(
  log: TaskLog,
  opening: Opening,
  cursor: Cursor,
  closes: (state: TaskState) => boolean,
): AsyncIterableIterator<TaskEvent[]> {
  const ids: TaskIds = { id: opening.task.id, contextId: opening.task.contextId };
  let isOver = closes(opening.task.status.state);
  // A stream may stay quiet for days, and must not keep what it has sent. A generator's variables would.
  let start: AsyncGenerator<TaskEvent[], void> | undefined = snapshot(log, opening, isOver);
  let { ahead } = opening;

  async function nextBatch(): Promise<TaskEvent[] | undefined> {
    const first = await start?.next();
    if (first && !first.done) return first.value;
    start = undefined;
    let events: TaskEvent[] = [];
    while (!isOver && events.length === 0) events = eventsIn(ahead ?? (await cursor.next()));
    return events.length > 0 ? events : undefined;
  }

  function eventsIn(page: Page | undefined): TaskEvent[] {
    ahead = undefined;
    const { entries = [], bytes = 0 } = page ?? {};
    const end = entries.findIndex((entry) => entry.type === 'status' && closes(entry.status.state));
    isOver ||= !page || end >= 0;
    return sized(ids, end < 0 ? entries : entries.slice(0, end + 1), bytes);
  }

  function finish(): IteratorReturnResult<undefined> {
    [isOver, start] = [true, undefined];
    cursor.close();
    return { done: true, value: undefined };
  }

  return {
    next: () =>
      nextBatch().then(
        (value) => (value ? { done: false, value } : finish()),
        (error: unknown) => {
          finish();
          throw error;
        },
      ),
    return: async () => finish(),
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

async function* snapshot(log: TaskLog, opening: Opening, over: boolean): AsyncGenerator<TaskEvent[], void> {
  const { task, version, leftOut } = opening;
  if (!leftOut?.size) return yield [{ task }];

  // Clients stop reading at a closing status, so that has to come after the artifacts.
  yield [{ task: over ? { ...task, status: { state: 'TASK_STATE_WORKING' } } : task }];
  for (let at = 0; at < version;) {
    const page = await log.read(task.id, at, PAGE_BYTES);
    if (page.entries.length === 0) throw taskNotFound();
    const wanted = page.entries
      .slice(0, version - at)
      .filter((entry) => entry.type === 'artifact' && leftOut.has(entry.artifact.artifactId));
    at += page.entries.length;
    if (wanted.length > 0) yield sized(task, wanted, page.bytes);
  }
  if (over) yield eventsOf(task, [{ type: 'status', status: task.status }]);
}

function sized(task: TaskIds, entries: Entry[], bytes: number): TaskEvent[] {
  const events = eventsOf(task, entries);
  return bytes > EVENT_BYTES ? events.flatMap(splitEvent) : events;
}
