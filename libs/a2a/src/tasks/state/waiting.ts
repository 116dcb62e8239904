import { isActive, isWaiting } from '../../wire/states.js';
import type { TaskStatus } from '../../wire/types.js';
import { givenKey, type Question, type Wait } from '../format/index.js';

/** One thing that a task waits for. */
export interface Awaited {
  kind: 'answer' | Wait['kind'];
  /** Of the sleep, the event, the step that will be tried again, or the other agent; the `key` of a question. */
  name: string | undefined;
  until: number | undefined;
}

export function awaitedBy(status: TaskStatus, question: Question | undefined, waits: Wait[] = []): Awaited[] {
  if (isActive(status.state)) return waits.map(({ kind, name, until }) => ({ kind, name, until }));
  if (!isWaiting(status.state) || !question) return [];
  return [{ kind: 'answer', name: question.child?.peer ?? givenKey(question.key), until: question.until }];
}
