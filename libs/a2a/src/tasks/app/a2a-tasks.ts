import { ConflictException, NotFoundException, ServiceUnavailableException } from '@nestjs/common';
import { mergeMap, Observable } from 'rxjs';
import type { Content } from '../../content/content.js';
import { textOf } from '../../content/parts.js';
import { inlineParts } from '../../content/to-parts.js';
import { A2aError } from '../../wire/errors.js';
import type { JsonObject } from '../../wire/json.js';
import { isFinal, isWaiting, WAITING_STATES } from '../../wire/states.js';
import type { Part, Task, TaskEvent, TaskState } from '../../wire/types.js';
import { TaskFold, type Commit } from '../state/index.js';
import type { Caller } from '../caller.js';
import { Cursor, eventStream, listTasks, openingOf, readCursor, taskNotFound } from '../reading/index.js';
import type { Engine } from '../engine/index.js';
import { eventsOf } from '../format/index.js';
import { InvalidInputException } from '../exceptions.js';
import { appAnswer } from '../questions/index.js';
import { givenKey } from '../run/index.js';
import { notWaiting, Turn } from '../messages/index.js';

/** The question that a task waits on. */
export interface OpenQuestion {
  /** Unique in the task. Pass it to `A2aTasks.answer` as `questionId`. */
  id: string;
  /** The `key` that `ask` was given. */
  key: string | undefined;
  /** What was asked, without the description of the answer's shape that callers also get. */
  text: string;
  parts: Part[];
  /** The JSON Schema of the answer. Without one, the answer is text. */
  schema: JsonObject | undefined;
  answeredBy: 'caller' | 'person' | 'app';
}

/** A task, with what only the app may know about it. */
export interface TaskRecord {
  task: Task;
  agentId: string;
  /** Absent while the caller has not said which skill it wants. */
  skillId: string | undefined;
  caller: Caller | undefined;
  question: OpenQuestion | undefined;
}

/** Which tasks `A2aTasks.list` gives. */
export interface TaskQuery {
  agentId?: string;
  skillId?: string;
  state?: TaskState;
  callerId?: string;
  contextId?: string;
  /** Only tasks that wait on a question with this `answeredBy`. */
  answeredBy?: OpenQuestion['answeredBy'];
  /** Default: 50. */
  limit?: number;
  /** From the page before. */
  cursor?: string;
}

/**
 * The app's own view of its tasks. It is trusted, so no guard runs and nothing is scoped to a caller.
 * An unknown task is a `NotFoundException`, and one in the wrong state a `ConflictException`.
 */
export abstract class A2aTasks {
  /** Every event that this process writes, once it is stored. */
  abstract readonly events$: Observable<TaskEvent>;
  /** The task, or `undefined` if there is none. */
  abstract get(id: string): Promise<TaskRecord | undefined>;
  /** One page of tasks, the latest change of status first. `cursor` is absent on the last page. */
  abstract list(query?: TaskQuery): Promise<{ records: TaskRecord[]; cursor: string | undefined }>;
  /** Cancels a task that has not ended. */
  abstract cancel(id: string): Promise<TaskRecord>;
  /**
   * Answers the task's question, and resolves once the answer is stored. The run that follows stays the
   * owner's. An invalid answer throws `InvalidInputException` and changes nothing. With `questionId`, it is a
   * `ConflictException` if the task has moved on to another question.
   */
  abstract answer(id: string, content: Content, options?: { questionId?: string }): Promise<TaskRecord>;
  /** A snapshot and then every later event, whichever process writes it. Completes when the task ends. */
  abstract events(id: string): Observable<TaskEvent>;
}

export class EngineTasks extends A2aTasks {
  readonly events$: Observable<TaskEvent>;

  constructor(private readonly engine: Engine) {
    super();
    // Copies, because the same objects are on their way to callers.
    this.events$ = engine.log.commits.pipe(mergeMap((commit) => structuredClone(eventsOfCommit(commit))));
  }

  async get(id: string): Promise<TaskRecord | undefined> {
    const fold = await this.engine.log.latest(id).catch(rethrow);
    return fold && recordOf(fold);
  }

  async list(query: TaskQuery = {}): Promise<{ records: TaskRecord[]; cursor: string | undefined }> {
    const { agentId, skillId, state, callerId, contextId, answeredBy, limit = 50 } = query;
    const skills = skillId === undefined ? undefined : [{ id: skillId }];
    const filter = {
      agentId,
      callerId,
      contextId,
      skills,
      states: state ? [state] : answeredBy && WAITING_STATES,
    };
    const records: TaskRecord[] = [];
    let { cursor } = query;
    try {
      // The store does not know who is to answer, so a page may take several of its own.
      do {
        const page = { limit: limit - records.length, after: readCursor(cursor, 'cursor') };
        const found = await listTasks(this.engine.log, filter, page, recordOf);
        records.push(
          ...found.items.filter(({ question }) => !answeredBy || question?.answeredBy === answeredBy),
        );
        cursor = found.cursor;
      } while (cursor && records.length < limit);
      return { records, cursor };
    } catch (error) {
      return rethrow(error);
    }
  }

  async cancel(id: string): Promise<TaskRecord> {
    const head = (await this.engine.log.head(id).catch(rethrow)) ?? rethrow(taskNotFound());
    const fold = await this.engine.cancel(head).catch(rethrow);
    if (!fold) throw new ConflictException('The task has ended already.');
    return recordOf(fold);
  }

  answer(id: string, content: Content, { questionId }: { questionId?: string } = {}): Promise<TaskRecord> {
    return this.takeAnswer(id, content, questionId).catch(rethrow);
  }

  events(id: string): Observable<TaskEvent> {
    const { log } = this.engine;
    return new Observable((subscriber) => {
      const follow = async (): Promise<void> => {
        const fold = await log.latest(id);
        if (!fold) throw taskNotFound();
        const cursor = new Cursor(log, id, fold.version).catchUp();
        subscriber.add(() => cursor.close());
        for await (const events of eventStream(log, openingOf(fold), cursor, isFinal)) {
          for (const event of structuredClone(events)) subscriber.next(event);
        }
        subscriber.complete();
      };
      follow()
        .catch(rethrow)
        .catch((error: unknown) => subscriber.error(error));
    });
  }

  private async takeAnswer(
    id: string,
    content: Content,
    questionId: string | undefined,
  ): Promise<TaskRecord> {
    const { engine } = this;
    const fold = await engine.log.latest(id);
    if (!fold) throw taskNotFound();
    const turn = Turn.next(fold, engine.services.limits);
    if (!fold.skill) throw new ConflictException('Only its caller can say which skill this task is for.');
    if (questionId !== undefined && questionId !== fold.question?.id) {
      throw new ConflictException('The task is waiting on another question.');
    }
    const parts = await inlineParts(content);
    if (parts.length === 0) {
      throw new InvalidInputException([
        { pointer: '', message: 'the answer is empty: pass text, or { data }' },
      ]);
    }
    const skill = engine.catalog.find(fold.agentId, fold.skill);
    await turn.answer(appAnswer(parts), {}, skill, 'app');
    if (turn.objection) throw new InvalidInputException(turn.objection.problems);
    const { outcome, start } = await engine.commit(turn.writer, turn.runs);
    if (outcome !== 'written') throw notWaiting(fold);
    const record = recordOf(fold);
    start?.({ input: turn.input });
    return record;
  }
}

function recordOf(fold: TaskFold): TaskRecord {
  const { agentId, skill, caller } = fold;
  const open = isWaiting(fold.status.state) ? fold.question : undefined;
  const question: OpenQuestion | undefined = open && {
    id: open.id,
    key: givenKey(open),
    text: textOf(open.prompt),
    parts: open.prompt,
    schema: open.schema,
    answeredBy: open.answeredBy ?? 'caller',
  };
  return { task: fold.toTask(), agentId, skillId: skill?.id, caller, question };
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
