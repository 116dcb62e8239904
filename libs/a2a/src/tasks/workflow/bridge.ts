import { wholeFiles } from '../../platform/back-pressure/index.js';
import type { Content } from '../../content/content.js';
import type { IncomingFile } from '../../content/incoming-file.js';
import { kindOf } from '../../content/parts.js';
import { FileError, incomingFile } from '../../content/read-file.js';
import type { InputRequest } from '../../wire/extensions/structured-input.js';
import type { JsonValue } from '../../wire/json.js';
import type { Part } from '../../wire/types.js';
import { ownerOf, type Owner } from '../caller.js';
import { digest, stepLabel, type WatchedChild } from '../format/index.js';
import { isInDoubt, type Operation } from '../state/index.js';
import type { TaskHead } from '../store.js';
import type { StepOptions, TaskContext } from '../task-context.js';
import { RunContext, scopeOf } from './context.js';
import { leavesDoubt } from './doubt.js';
import { ask } from './question.js';
import type { Run } from './run.js';
import { runStep, type OwnStep, type Work } from './step.js';

// What the client and the bridges to model frameworks do with a task, beyond what handlers can.

/** The parts of an answer and, where the question had a form, its data, which has passed the form's schema. */
export interface RelayedAnswer {
  parts: Part[];
  data?: JsonValue;
}

/** The files among these parts, read through the outbound guard for as long as the run lasts. */
export function filesOf(run: Run, parts: readonly Part[]): IncomingFile[] {
  const { outbound, limits } = run.services;
  const { makeRoom } = wholeFiles;
  const sameBytes = (address: string, block: number, sha256: string): void => {
    const url = digest([address, block]);
    const known = run.fold.journal.files.get(url);
    if (known === undefined) run.add({ type: 'file', url, sha256 });
    else if (known !== sha256)
      throw new FileError(
        'A file that was sent by URL has changed since this task first read it. It must stay the same until the task ends.',
      );
  };
  const access = {
    outbound,
    maxBytes: limits.fileBytes,
    makeRoom,
    sameBytes,
    onRead: () => run.replays.beginFixedRead(),
    onUnheard: (error: unknown): void => run.fail(error),
    signal: (): AbortSignal => run.signal,
  };
  return parts.filter((part) => kindOf(part) === 'file').map((part) => incomingFile(part, access));
}

/** The input's data, as the skill's schema made it if it has one, its files, and whose it is. A retry has the first task's id. */
export function inputOf(task: TaskContext): {
  data: unknown;
  files: IncomingFile[];
  owner: Owner & Pick<TaskHead, 'id' | 'agentId' | 'contextId'>;
  skillId: string | undefined;
} {
  const { run } = scopeOf(task);
  const { id, agentId, contextId, caller, input, retry } = run.fold;
  const owner = { id: retry?.keysOf ?? id, agentId, contextId, ...ownerOf(caller) };
  return {
    data: RunContext.dataOf(task),
    files: filesOf(run, input.parts),
    owner,
    skillId: run.fold.skill?.id,
  };
}

/** A step whose name the library makes, so that it may repeat whatever has been awaited. */
export async function ownStep<T>(
  task: TaskContext,
  name: string,
  work: Work<T>,
  { judge, isWatched, acts, ...options }: StepOptions<T> & Omit<OwnStep<T>, 'call'> = {},
): Promise<T> {
  return runStep(scopeOf(task), name, work, options, { judge, isWatched, acts });
}

/** What the task has recorded of the first `ownStep` of this name. */
export function recordOfStep(task: TaskContext, name: string): Operation | undefined {
  const scope = scopeOf(task);
  return scope.run.fold.journal.operations.get(scope.peekKey(stepLabel(name, scope.keys?.at(-1)), 0));
}

/** Within a step that is watched: whether its work, which threw this error, may have had its effect. */
export function mayHaveActed(task: TaskContext, error: unknown): boolean {
  return leavesDoubt(error) || Boolean(scopeOf(task).requests?.leaveDoubt(error, false));
}

/** The same for work that has returned: whether it has caught such an error, and done nothing since. */
export function hidesDoubt(task: TaskContext): boolean {
  const { run, keys = [], requests } = scopeOf(task);
  const last = run.fold.journal.inside(keys.at(-1) ?? '').at(-1);
  return Boolean(requests?.endsInDoubt || (last?.acts && isInDoubt(last)));
}

/** Awaits what is not recorded as the task's own, so that the time it takes does not change the order of the handler's branches. */
export function inOrder<T>(task: TaskContext, work: Promise<T>): Promise<T> {
  return scopeOf(task).replay.first(work);
}

/**
 * `ask`, for a question that was put elsewhere. `form` is its structured part, if it has one. It gives `undefined`
 * only if the `child` that asked goes on without this task's answer.
 */
export async function relay(
  task: TaskContext,
  key: string,
  content: Content,
  form?: InputRequest,
  child?: WatchedChild,
): Promise<RelayedAnswer | undefined> {
  const { id, schema, askedBy, answerFrom, fromPerson } = form ?? {};
  const reply = await ask(scopeOf(task), {
    id: child && id,
    key,
    content,
    schema,
    answeredBy: fromPerson ? 'person' : undefined,
    answerFrom: answerFrom === 'person' ? undefined : answerFrom,
    askedBy,
    child,
    open: true,
  });
  return reply && { parts: reply.parts, data: reply.value as JsonValue | undefined };
}
