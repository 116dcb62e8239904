import { ERROR_CODES } from '../../wire/errors.js';
import type { Part } from '../../wire/types.js';
import {
  keyOf,
  questionLabel,
  stepLabel,
  type CallPart,
  type ChildTask,
  type WatchedChild,
} from '../format/index.js';
import type { TaskFold } from '../state/index.js';
import type { TaskContext } from '../task-context.js';
import { inheritCommit, leftBy } from './child-commits.js';
import { scopeOf } from './context.js';
import type { ChildAccess } from './peers.js';
import { Watched } from './promises.js';
import type { Run } from './run.js';
import { Pause, runStep, type OwnStep, type Work } from './step.js';
import { commitsOf, type IsAbandoned } from './unknown-commits.js';

/** How long a run stays with a child for which it may suspend. */
const STAY_MS = 2000;
/** How often a run that is still busy with other branches asks a child for news. */
const POLL_MS = 1000;

/** What the work of `follow` throws as it leaves the child. */
export class ChildBusy extends Error {
  constructor(readonly child: WatchedChild) {
    super('The child is still working.');
  }
}

function hasPaid({ fold }: Run, taskId: string | undefined): boolean {
  return (
    fold.journal.commitsBegun > 0 &&
    fold.journal.all.some(({ call, commit }) => commit && call?.taskId === taskId)
  );
}

/** Has the parent check this error of its call, if the child has committed. */
export function doubtChild(parent: TaskContext, taskId: string, error: object): void {
  const { run } = scopeOf(parent);
  const last = run.fold.journal.all.findLast(({ call }) => call?.taskId === taskId);
  if (last && hasPaid(run, taskId))
    commitsOf(run).doubt(last.key, `a call to ${last.call?.peer} (its task ${taskId})`, error);
}

/** Gives the result of a call for `parent`. `call` is told how to see whether the handler has gone on without it. */
export function watchCall<T>(
  parent: TaskContext | undefined,
  call: (isAbandoned?: IsAbandoned) => Promise<T>,
): Promise<T> {
  if (!parent) return call();
  // A call may take days, so one that races the task's own sleep holds up no commit.
  let wasAwaited = false;
  const watched: Watched<T> = Watched.of(
    call(
      (orMayHave = false) => !wasAwaited && (watched.isAbandoned || (orMayHave && watched.racers === 1)),
    ).finally(() => (wasAwaited = !watched.isAbandoned)),
  );
  watched.notesRaces = true;
  return watched;
}

/** The operations of which a client makes one task's call to one agent. */
export class ChildOperations {
  private readonly run: Run;

  constructor(
    private readonly task: TaskContext,
    private readonly peer: string,
    access: ChildAccess,
    private readonly isAbandoned?: () => boolean,
  ) {
    const { run, replay } = scopeOf(task);
    this.run = run;
    replay.noteCall();
    // Of several clients with one name, the one in use knows where the children are.
    run.services.peers.add(peer, access);
  }

  /** Whether the call is made inside a `commit` step. */
  get isInCommit(): boolean {
    return Boolean(scopeOf(this.task).keys?.some((key) => this.run.fold.journal.operations.get(key)?.commit));
  }

  /** What a call is known by: a digest of its parts, which must neither give a secret away nor change with one. */
  identityOf(parts: Part[], digestOf: (parts: Part[]) => string): string {
    const hidden = this.run.secrets?.hideIn(parts) ?? parts;
    const whole = digestOf(parts);
    // Format 1 knew a call by all that it sent.
    const isWhole =
      hidden.every(({ data }, index) => data === parts[index]?.data) ||
      this.run.fold.journal.all.some(({ key }) => key.includes(whole));
    return isWhole ? whole : digestOf(hidden);
  }

  assertCanSuspend(): void {
    scopeOf(this.task).assertCanWait('A call with suspend: true');
  }

  /** Whether the app or a person has been asked for a decision. */
  get hasApproval(): boolean {
    return this.run.fold.journal.all.some(({ question }) => question?.answeredBy && !question.child);
  }

  /** Whether an earlier run has passed up the question with this `key`. */
  hasAsked(key: string): boolean {
    return this.run.fold.journal.operations.has(keyOf(questionLabel(key, ''), 0));
  }

  /** Within `send`, for a message that must not arrive twice. */
  assertFirstTry(): void {
    const { wasCutShort, keys = [] } = scopeOf(this.task);
    const message = (): string =>
      `A run was cut short as it may have been calling ${this.peer}, which may take the same message for a new one. If the work is ` +
      'done, give the result of its step in the `done` of A2aTasks.resume(). If it is not, force: true sends it again.';
    if (wasCutShort) this.run.stickUnlessWaived([`send ${keys.at(-1)}`], message, true);
  }

  /** Sends one message: the call's first, or an answer to the child `taskId`. */
  send<T>(name: string, taskId: string | undefined, work: Work<T>, judge: OwnStep<T>['judge']): Promise<T> {
    const call: CallPart = { role: taskId === undefined ? 'call' : 'answer', peer: this.peer, taskId };
    // A closing app waits a moment for a message on its way, or there would be a child whose id nobody knows.
    const stop = this.run.on('shutdown', () => undefined);
    const scope = scopeOf(this.task);
    if (this.isAbandoned && taskId === undefined && !scope.keys)
      commitsOf(this.run).watch(scope.peekKey(stepLabel(name, undefined)), this.isAbandoned);
    return runStep(scope, name, work, {}, { call, judge }).finally(stop);
  }

  /**
   * Waits for the child. When `leave` aborts, the run would rather end than wait: `work` then throws `ChildBusy`, and
   * is called again on this run or a later one. With `suspend`, that is within a few seconds.
   */
  async follow<T>(
    name: string,
    {
      taskId,
      suspend,
      isLost,
      isCommitted,
    }: { taskId: string | undefined; suspend: boolean } & Record<
      'isLost' | 'isCommitted',
      (value: T) => boolean
    >,
    work: (leave: AbortSignal) => Promise<T>,
  ): Promise<T> {
    const { run, peer } = this;
    const scope = scopeOf(this.task);
    let watch = run.fold.journal.operations.get(scope.peekKey(stepLabel(name, scope.keys?.at(-1))))?.watch;
    let child: TaskFold | undefined;
    const following = async (): Promise<T> => {
      const known = watch;
      watch = undefined;
      if (known && !(await run.services.peers.hasNews(run.fold, known))) throw this.pause(known);
      const leaving = new AbortController();
      const leave = (): void => leaving.abort();
      // A sibling's question does not wait for this child, unless a step around it has to finish.
      const isAsking = !scope.keys && run.waits.hasQuestion;
      const timer = suspend || isAsking ? setTimeout(leave, isAsking ? 0 : STAY_MS) : undefined;
      const stops = scope.keys
        ? []
        : [run.on('question', leave), run.on('close', () => run.isWaiting && leave())];
      if (suspend) stops.push(run.on('shutdown', leave));
      try {
        const outcome = await work(leaving.signal);
        if (taskId) child = await inheritCommit(run, taskId, isCommitted(outcome));
        // This child may have paid in place of one that lost a race.
        if (hasPaid(run, taskId)) await commitsOf(run).settleChildren(true);
        return outcome;
      } catch (error) {
        // Nobody can say any more how far a child got that has been deleted.
        if (taskId && (error as { code?: unknown } | undefined)?.code === ERROR_CODES.TaskNotFound.jsonRpc)
          await inheritCommit(run, taskId, true);
        throw error instanceof ChildBusy ? this.pause(error.child) : error;
      } finally {
        clearTimeout(timer);
        for (const stop of stops) stop();
      }
    };
    const judge: OwnStep<T>['judge'] = (value) => {
      // Only a child's own failure undoes its steps.
      if (!isLost(value)) return child?.journal.undoable()[0] ? { changes: true, stands: true } : {};
      const left = child && leftBy(child);
      const changes = left?.change && true;
      return { failed: true, changes, stands: changes ?? (left?.refusal && true) };
    };
    return runStep(scope, name, following, {}, { call: { role: 'wait for', peer, taskId }, judge });
  }

  /** The retry that has taken this child's place, if one has. */
  successorOf(taskId = ''): string | undefined {
    return this.run.fold.retry?.successors?.[taskId];
  }

  /** Whether these addresses are all this app's own, as the task's caller reached it. */
  isThisApp(urls: string[]): boolean {
    const origins = [this.run.fold.request.agentUrl ?? '', ...urls].map(
      (url) =>
        URL.canParse(url) && new URL(url).origin.replace(/\/\/(127\.0\.0\.1|\[::1])(?=:|$)/, '//localhost'),
    );
    return urls.length > 0 && origins.every((origin) => origin && origin === origins[0]);
  }

  /** Records that a child is open or over. Open ones are canceled when this task ends. Rejects if the run is over. */
  track(taskId: string, open: boolean): Promise<void> {
    const child: ChildTask = { peer: this.peer, taskId };
    this.run.add({ type: 'child', child, open });
    return this.run.stored();
  }

  /** For a run that is over: whether its task is too, so that no other run will want its children. */
  hasEnded(): Promise<boolean> {
    return this.run.hasTaskEnded();
  }

  /** Until the child has news. */
  private pause(child: WatchedChild): Pause {
    const { run } = this;
    return new Pause(async (key) => {
      let [dueAt, isOver] = [Infinity, false];
      const poll = async (): Promise<void> => {
        if (await run.services.peers.hasNews(run.fold, child)) dueAt = run.services.clock.now();
        if (dueAt < Infinity) run.waits.check();
        else if (!isOver) timer.refresh();
      };
      const timer = setTimeout(() => void poll(), POLL_MS);
      await run.waits.until({ key, child, dueAt: () => dueAt }).finally(() => {
        isOver = true;
        clearTimeout(timer);
      });
    });
  }
}
