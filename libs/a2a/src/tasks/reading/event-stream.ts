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
  const batches = generate(log, opening, cursor, closes);
  return {
    next: () => batches.next(),
    // A generator would take `return` only after its pending `next`, and run no `finally` if it never started.
    return: () => {
      cursor.close();
      return batches.return();
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

async function* generate(
  log: TaskLog,
  opening: Opening,
  cursor: Cursor,
  closes: (state: TaskState) => boolean,
): AsyncGenerator<TaskEvent[], void> {
  const ids: TaskIds = { id: opening.task.id, contextId: opening.task.contextId };
  const over = closes(opening.task.status.state);
  const isClosing = (entry: Entry): boolean => entry.type === 'status' && closes(entry.status.state);
  try {
    yield* snapshot(log, opening, over);
    let page = over ? undefined : (opening.ahead ?? (await cursor.next()));
    for (; page; page = await cursor.next()) {
      const end = page.entries.findIndex(isClosing);
      const events = sized(ids, end < 0 ? page.entries : page.entries.slice(0, end + 1), page.bytes);
      if (events.length > 0) yield events;
      if (end >= 0) return;
    }
  } finally {
    cursor.close();
  }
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
