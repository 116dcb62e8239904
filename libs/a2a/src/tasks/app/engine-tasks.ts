import { ConflictException, NotFoundException, ServiceUnavailableException } from '@nestjs/common';
import { mergeMap, Observable } from 'rxjs';
import type { Content } from '../../content/content.js';
import { untilAborted } from '../../platform/outbound/until-aborted.js';
import { LONGEST_TIMER_MS } from '../../platform/settings/longest-timer.js';
import { checkKnown } from '../../platform/settings/known-options.js';
import { A2aError } from '../../wire/errors.js';
import { isActive, isFinal } from '../../wire/states.js';
import type { TaskEvent } from '../../wire/types.js';
import type { Engine, Retention, Waking } from '../scheduler/index.js';
import { assertInTenant } from '../caller.js';
import { InvalidInputException } from '../exceptions.js';
import { eventsOf, timeOrderedId } from '../format/index.js';
import { Cursor, eventStream, openingOf, taskNotFound, untilSettled } from '../reading/index.js';
import { isAsleep, TaskFold, type Commit } from '../state/index.js';
import type { TaskHead } from '../store.js';
import {
  A2aTasks,
  type ActionOptions,
  type RecoveryOptions,
  type EraseTarget,
  type NewTask,
  type A2aHealth,
  type TaskQuery,
} from './a2a-tasks.js';
import { eraseTasks } from './erase.js';
import { listRecords } from './listing.js';
import { answerTask, startTask } from './messaging.js';
import { notifyTask } from './notify.js';
import { recordOf, type TaskRecord } from './records.js';
import { resumeTask } from './resume.js';
import { retryTask } from './retry.js';

/** A probe gives up after a second or a few, and should hear why before it does. */
const HEALTH_MS = 900;
const FAR_BEHIND_MS = 60_000;

export class EngineTasks extends A2aTasks {
  readonly events$: Observable<TaskEvent>;

  constructor(
    private readonly engine: Engine,
    private readonly waking: Waking,
    private readonly retention: Retention,
  ) {
    super();
    // Copies, because the same objects are on their way to callers.
    this.events$ = engine.log.commits.pipe(mergeMap((commit) => structuredClone(eventsOfCommit(commit))));
  }

  async get(id: string): Promise<TaskRecord | undefined> {
    const fold = await this.engine.log.latest(id).catch(rethrow);
    return fold && recordOf(fold);
  }

  list(query: TaskQuery = {}): Promise<{ records: TaskRecord[]; cursor: string | undefined }> {
    return listRecords(this.engine.log, query).catch(rethrow);
  }

  async cancel(id: string, options: ActionOptions = {}): Promise<TaskRecord> {
    checkKnown(options, { by: true }, 'A2aTasks.cancel');
    const head = await this.headOf(id);
    if (options.by) assertInTenant(options.by, head);
    const action = { type: 'action', action: 'canceled', by: options.by, at: Date.now() } as const;
    const fold = await this.engine.cancel(head, { action }).catch(rethrow);
    if (!fold) throw new ConflictException('The task has ended already.');
    return recordOf(fold);
  }

  async answer(
    id: string,
    content: Content,
    options: ActionOptions & { questionId?: string } = {},
  ): Promise<TaskRecord> {
    checkKnown(options, { by: true, questionId: true }, 'A2aTasks.answer');
    return answerTask(this.engine, id, content, options).catch(rethrow);
  }

  start(task: NewTask): Promise<TaskRecord> {
    return startTask(this.engine, task).catch(rethrow);
  }

  async wait(id: string, options: { signal?: AbortSignal } = {}): Promise<TaskRecord> {
    checkKnown(options, { signal: true }, 'A2aTasks.wait');
    const { signal } = options;
    const { log } = this.engine;
    signal?.throwIfAborted();
    const head = await this.headOf(id);
    let { version } = head;
    if (isActive(head.state) && !(head.attention === 'stuck' && isAsleep(head))) {
      const cursor = new Cursor(log, id, version).catchUp();
      const settling = untilSettled(cursor, version).catch(rethrow);
      // None of the library's own timers keeps a script alive.
      const alive = setInterval(() => undefined, LONGEST_TIMER_MS);
      version = await (signal ? untilAborted(settling, signal) : settling).finally(() => {
        clearInterval(alive);
        cursor.close();
      });
    }
    return recordOf((await log.load({ id, version }).catch(rethrow)) ?? rethrow(taskNotFound()));
  }

  async notify(id: string, name: string, data?: unknown, options: { key?: string } = {}): Promise<void> {
    checkKnown(options, { key: true }, 'A2aTasks.notify');
    if (await notifyTask(this.engine, id, { name, data, key: options.key }).catch(rethrow))
      this.waking.ringSoon();
  }

  async retry(id: string, options: RecoveryOptions = {}): Promise<TaskRecord> {
    await this.checkRecovery(id, options, 'A2aTasks.retry');
    const retryId = await retryTask(this.engine, id, options).catch(rethrow);
    return (await this.get(retryId)) ?? rethrow(taskNotFound());
  }

  async erase(target: EraseTarget, options: { force?: boolean } = {}): Promise<number> {
    checkKnown(options, { force: [true, false] }, 'A2aTasks.erase');
    return eraseTasks(this.engine, this.retention, target, options.force ?? false).catch(rethrow);
  }

  async resume(id: string, options: RecoveryOptions = {}): Promise<TaskRecord> {
    await this.checkRecovery(id, options, 'A2aTasks.resume');
    return recordOf(await resumeTask(this.engine, id, options).catch(rethrow));
  }

  async health(): Promise<A2aHealth> {
    const { closing, log, cluster } = this.engine;
    if (closing) return { ready: false, reason: 'The app is closing.' };
    try {
      await untilAborted(log.head(timeOrderedId()), AbortSignal.timeout(HEALTH_MS));
    } catch {
      return { ready: false, reason: 'The task store is unavailable.' };
    }
    if (cluster && !cluster.available) return { ready: false, reason: 'The job queue is unavailable.' };
    return this.waking.lagMs > FAR_BEHIND_MS
      ? { ready: false, reason: 'Tasks are waking more than a minute late.' }
      : { ready: true };
  }

  events(id: string): Observable<TaskEvent> {
    const { log } = this.engine;
    return new Observable((subscriber) => {
      const follow = async (): Promise<void> => {
        const head = await log.head(id);
        const opening = head && (await log.view(head, openingOf));
        if (!opening) throw taskNotFound();
        const cursor = new Cursor(log, id, opening.version).catchUp();
        subscriber.add(() => cursor.close());
        for await (const events of eventStream(log, opening, cursor, isFinal)) {
          for (const event of structuredClone(events)) subscriber.next(event);
        }
        subscriber.complete();
      };
      follow()
        .catch(rethrow)
        .catch((error: unknown) => subscriber.error(error));
    });
  }

  private async headOf(id: string): Promise<TaskHead> {
    return (await this.engine.log.head(id).catch(rethrow)) ?? rethrow(taskNotFound());
  }

  private async checkRecovery(id: string, options: RecoveryOptions, method: string): Promise<void> {
    checkKnown(options, { by: true, force: [true, false], done: true }, method);
    const { by } = options;
    const head = by && (await this.engine.log.head(id).catch(rethrow));
    if (by && head) assertInTenant(by, head);
  }
}

/** A new task is announced by a snapshot, as on a stream. */
function eventsOfCommit({ task, entries, write }: Commit): TaskEvent[] {
  if (write.after !== 0) return eventsOf(task, entries);
  const opened = entries.findIndex(({ type }) => type === 'status') + 1;
  const fold = new TaskFold();
  for (const entry of entries.slice(0, opened)) fold.apply(entry, 0);
  return [{ task: fold.toTask() }, ...eventsOf(task, entries.slice(opened))];
}

/** The protocol's errors as Nest's, since these methods are called from the app's own routes. */
function rethrow(error: unknown): never {
  if (!(error instanceof A2aError)) throw error;
  if (error.kind === 'TaskNotFound') throw new NotFoundException(error.message);
  if (error.kind === 'UnsupportedOperation') throw new ConflictException(error.message);
  if (error.kind === 'Unavailable') throw new ServiceUnavailableException(error.message, { cause: error });
  throw new InvalidInputException([{ pointer: '', message: error.message }]);
}
