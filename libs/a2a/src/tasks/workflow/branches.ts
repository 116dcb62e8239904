import { setTimeout as sleep } from 'node:timers/promises';
import type { JsonValue } from '../../wire/json.js';
import {
  branchIdOf,
  branchOf,
  digest,
  keyOf,
  parentOf,
  stepLabel,
  type EndedEntry,
} from '../format/index.js';
import { RecentMap } from '../recent-map.js';
import type { Operation, TaskFold } from '../state/index.js';
import type { TaskContext } from '../task-context.js';
import { scopeOf } from './context.js';
import { FORCE_WORDS, mustNotRepeat, recordsInWords, uncheckedInWords } from './differences.js';
import type { Run } from './run.js';
import { Scope } from './scope.js';
import { commitsOf } from './unknown-commits.js';

const OUTPUT = 'output';
const POLL_MS = { first: 10, most: 500 };

/** The last run in line for each lock, of those that have no task to take a ticket with. */
const bareRuns = new Map<string, Run>();

interface Risk {
  name: string;
  message: string;
}

/**
 * By app, the tasks that it has stopped at a branch's end, with their numbers of actions then. A new try would repeat what
 * the branch does outside its steps, so it is left to an app that has started since, or to an operator.
 */
const stoppedBy = new WeakMap<object, RecentMap<string, Risk & { actions: number }>>();

/**
 * For a step whose work keeps its own progress, as a graph with a checkpointer does. A rerun then skips parts of that
 * work, so a count across them proves nothing. Each part is a branch with a name of its own, and its records are
 * known by that name, also from a later step.
 */
export class Branches {
  /** Aborts when the run is over or stuck. */
  readonly signal: AbortSignal;
  /** Called with a branch's name as it, or one within it, comes to an operation that has no record. It may throw. */
  beforeNewWork: ((branch: string) => unknown) | undefined;
  /** Whether a later run can go on from the branches that are finished. */
  canGoOn = true;
  private readonly scope: Scope;
  private readonly run: Run;
  private readonly unfinished = new Map<string, Branch>();

  /** To be made as the step's work begins. */
  constructor(task: TaskContext) {
    const { run, keys = [] } = (this.scope = scopeOf(task));
    const stuck = new AbortController();
    this.run = run;
    this.signal = AbortSignal.any([run.signal, stuck.signal]);
    run.on('close', () => run.isStuck && stuck.abort(run.overError()));
    const stopped = stoppedBy.get(run.services)?.get(run.fold.id);
    if (stopped?.actions === run.fold.actions.length && run.risksBefore.includes(stopped.name))
      this.stop(stopped);
    const { all, stepOutput } = run.fold.journal;
    const prefix = `${stepLabel(OUTPUT, keys.at(-1))}#`;
    for (const { key } of all)
      if (branchOf(key) && key.startsWith(prefix)) run.output.replay(stepOutput.get(key) ?? [], keys);
  }

  /** Whether a branch has stopped short of what it had recorded. */
  get areBehind(): boolean {
    return [...this.unfinished.values()].some((branch) => branch.isBehind);
  }

  /** Says which branch the calling code is in. A step of format 1 has records that are in none, and comes to them first. */
  locate(find: () => Branch | undefined): void {
    this.scope.locate = () => (this.scope.replay.isBack ? find() : undefined);
  }

  /** To be called as the branch's code begins. A further attempt does its failed steps again. */
  open(name: string, isRetry = false): Branch {
    const keys = [this.newKey(OUTPUT, name), ...(this.scope.keys ?? [])];
    const branch = new Branch(this.run, keys, name, isRetry);
    branch.guard = (knownUpTo) => {
      // It has been to its end before, so this may be the same work with other input.
      if (this.run.risksBefore.length > 0) this.stop(branch.skipped());
      this.stop(branch.unchecked('new work in its node', knownUpTo));
      this.beforeNewWork?.(name);
    };
    this.unfinished.set(name, branch);
    return branch;
  }

  /** Keeps what the branch has published, for the runs that skip it. It throws where no run may skip it yet. */
  async finish(name: string): Promise<void> {
    this.stop(this.unfinished.get(name)?.unsettled);
    this.unfinished.delete(name);
    await this.run.output.busy;
    if (this.run.fold.journal.stepOutput.has(this.newKey(OUTPUT, name))) await this.record(OUTPUT, name);
  }

  /** Does work that only publishes, unless the task has done it. */
  async once(name: string, work: () => Promise<void>): Promise<void> {
    if (this.recorded(OUTPUT, name)) return;
    await this.open(name).enter(work);
    await this.record(OUTPUT, name);
  }

  recorded(label: string, name: string): { value?: JsonValue } | undefined {
    return find(this.run.fold, label, name)?.outcome;
  }

  /** Stores a fact that no run has to come to. */
  async record(label: string, name: string, value?: JsonValue): Promise<void> {
    if (this.recorded(label, name)) return;
    this.run.add({ ...this.entry(label, name), value });
    await this.run.stored();
  }

  /** Leaves the task stuck, unless an operator has let it go on as the code now is. */
  differ(how: string, resuming = 'lets it go on as the code now is'): void {
    if (this.run.mayDiffer) return;
    this.run.stick(
      `${how} Take the change back, and the task goes on by itself; A2aTasks.resume() ${resuming}.`,
    );
  }

  /** Leaves the task stuck, unless an operator has forced it past this answer. */
  overrule(answer: string, how: string): void {
    this.run.stickUnlessWaived([`unheard ${answer}`], () => `${how} ${FORCE_WORDS}`, true);
  }

  /**
   * Waits until no other step, in any process, holds the lock of this name, and holds it for as long as this one runs.
   * Each ticket is the digest of the one before, and is taken as a message key, which the store gives to only one write.
   * `ticket` is one that an earlier call gave, to begin the search from.
   */
  async lock(name: string, ticket = digest(['lock', name])): Promise<string> {
    const { run } = this;
    if (run.kind === 'bare') {
      const before = bareRuns.get(name);
      bareRuns.set(name, run);
      void run.done.then(() => bareRuns.get(name) === run && bareRuns.delete(name));
      return before === run ? ticket : Promise.resolve(before?.done).then(() => ticket);
    }
    const { log } = run.services;
    for (let pause = POLL_MS.first; ;) {
      const next = digest(ticket);
      if (await log.index.findMessage(next)) {
        ticket = next;
        continue;
      }
      const id = await log.index.findMessage(ticket);
      const holderIn = (fold: TaskFold): string | undefined => {
        const step = fold.journal.operations.get(find(fold, 'lock', ticket)?.parent ?? '');
        return step?.outcome ? undefined : step?.key;
      };
      const head = id === undefined || id === run.fold.id ? undefined : await log.head(id);
      const holder =
        id === run.fold.id ? holderIn(run.fold) : head?.dueAt && (await log.view(head, holderIn));
      if (!head && holder === this.scope.keys?.at(-1)) return ticket;
      if (holder)
        await sleep((pause = Math.min(2 * pause, POLL_MS.most)), undefined, { signal: this.signal });
      else await run.bid(this.entry('lock', next), next);
    }
  }

  private stop(risk: Risk | undefined): void {
    const { run } = this;
    if (!risk || !run.isOpen || run.kind !== 'stored') return;
    if (!this.canGoOn) {
      run.abort('A payment is in doubt, and a graph needs a checkpointer to wait for its operators.');
      throw run.overError();
    }
    const stopped = stoppedBy.get(run.services) ?? new RecentMap(10_000);
    stopped.set(run.fold.id, { ...risk, actions: run.fold.actions.length });
    stoppedBy.set(run.services, stopped);
    run.stick(risk.message, [risk.name]);
  }

  private entry(label: string, name: string): EndedEntry {
    const key = find(this.run.fold, label, name)?.key ?? this.newKey(label, name);
    return { type: 'ended', kind: 'step', key, at: Date.now(), inPassing: true };
  }

  private newKey(label: string, name: string): string {
    return keyOf(stepLabel(label, this.scope.keys?.at(-1)), 0, branchIdOf([label, name]));
  }
}

/** The body of one branch. The first of its `keys` collects its output. */
export class Branch extends Scope {
  /** Called before new work, which may follow from the outcomes up to this position. It may throw. */
  guard: ((knownUpTo: number) => void) | undefined;
  override beforeNewWork = (): void => this.guard?.(Infinity);
  private readonly id: string;
  private readonly records: Operation[];
  private readonly forks: Branch[] = [];

  constructor(
    run: Run,
    keys: string[],
    private readonly name: string,
    private readonly isRetry: boolean,
  ) {
    const id = branchIdOf(name);
    const recorded = (): Operation[] => run.fold.journal.all.filter(({ key }) => branchOf(key) === id);
    const failed = isRetry ? recorded().flatMap(({ key, outcome }) => (outcome?.error ? key : [])) : [];
    if (failed.length > 0) run.add({ type: 'reopened', keys: failed });
    const records = recorded();
    super(run, run.replays.within(id, records), keys);
    [this.id, this.records] = [id, records];
    this.replay.takeTurn();
  }

  get isBehind(): boolean {
    return !this.replay.isBack || this.forks.some((fork) => fork.isBehind);
  }

  /** Why it must not finish: its result would rest on an error that hides a payment, or leave out one that an earlier run made. */
  get unsettled(): Risk | undefined {
    return this.unchecked('the end of its node') ?? this.skipped();
  }

  /** A failure in doubt that it has not looked at, as it comes to `next`. Those after the position `knownUpTo` do not count. */
  unchecked(next: string, knownUpTo = Infinity): Risk | undefined {
    const { run } = this;
    const records = commitsOf(run).uncheckedIn('').size > 0 ? this.allRecords : [];
    for (const { key } of records.filter(({ position }) => position <= knownUpTo))
      for (const [name, what] of commitsOf(run).uncheckedIn(key))
        if (!run.fold.waived.includes(name)) return { name, message: uncheckedInWords([what], next) };
    return undefined;
  }

  skipped(): Risk | undefined {
    const { journal, waived } = this.run.fold;
    const name = `skipped in ${this.id}`;
    const skipped = this.allRecords.filter(
      (one) => !this.hasReached(one) && mustNotRepeat(journal, one, ({ acts }) => acts),
    );
    if (skipped.length === 0 || waived.includes(name)) return undefined;
    const message =
      `A node went on without ${recordsInWords(skipped)}, which is done or may be. Its tool may be gone, no longer take its input, ` +
      `or have been called with other input. ${FORCE_WORDS}`;
    return { name, message };
  }

  /** With those of its forks, on any run. */
  private get allRecords(): Operation[] {
    return this.run.fold.journal.all.filter(({ key, forkOf }) => (forkOf ?? branchOf(key)) === this.id);
  }

  private hasReached(record: Operation): boolean {
    return branchOf(record.key) === this.id
      ? this.replay.hasReached(record)
      : this.forks.some((fork) => fork.hasReached(record));
  }

  /** A branch within this one, for a call of a tool. Those with the same `name` are numbered in their order. */
  fork(name: string): Branch {
    const fork = new Branch(this.run, this.keys ?? [], this.name + this.nextKey(name), this.isRetry);
    // A call that was under way beside a failure is no second try of it.
    const { position } = this.run.fold.journal;
    fork.guard = (knownUpTo) => this.guard?.(knownUpTo < Infinity ? knownUpTo : position);
    fork.forkOf = this.forkOf ?? this.id;
    fork.isInTool = true;
    this.forks.push(fork);
    return fork;
  }

  override peekKey(label: string, count = this.countOf(label)): string {
    const key = keyOf(label, count, this.id);
    const own = key.slice(parentOf(key).length);
    return this.records.find((record) => record.key.endsWith(own))?.key ?? key;
  }
}

function find({ journal }: TaskFold, label: string, name: string): Operation | undefined {
  const id = branchIdOf([label, name]);
  return journal.all.find(({ key }) => branchOf(key) === id);
}
