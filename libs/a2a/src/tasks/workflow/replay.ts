import { AsyncLocalStorage } from 'node:async_hooks';
import { keyOf, labelOf } from '../format/index.js';
import type { Operation, ResumePoint } from '../state/index.js';
import { afterMicrotasks, Watched } from './promises.js';

/** How long a run is given to come to a record that another outcome waits behind, before that record is passed over. */
const PASS_MS = 500;
/** Once one has been, the code has changed, and others are not waited for as long. */
const NEXT_PASS_MS = 20;
/** A long replay lets the event loop turn after this many outcomes. */
const TURN_EVERY = 200;

/** A place in the order in which outcomes are handed over. */
interface Slot {
  position: number;
  /** The log reserves this place, and for this record unless it is the resume point. */
  isReserved?: boolean;
  record?: Operation;
  /** Set once the run has come to it: what a branch awaits here, in words. */
  what?: string;
  /** Set once there is something to hand over. */
  give?: () => void;
}

/** A branch that waits to be admitted. */
export interface Entrant {
  what: string;
  /** `'open'` goes on with an operation that an earlier run began, and `'end'` is the handler's own. */
  kind: 'work' | 'question' | 'open' | 'end';
}

export interface ReplayHost {
  /** Nothing is at risk, or an operator has said so: the run may go another way than the last. */
  mayDiffer: boolean;
  /** Whether it is a refusal. Someone who has said no counts on that, whatever a deploy changes. */
  mustHeed(record: Operation): boolean;
  /** How long the run is given to come to a record that it must not pass over. */
  patienceMs: number;
  /** The run is back at the resume point, so the caller has all that it has published so far. */
  onResumePoint(): void;
  /** The replay is over. `passed` are the records that the run did not come to. */
  onBack(passed: Operation[]): void;
  onStuck(missed: Operation, instead: string): void;
  /** Every outcome so far has been handed over. */
  onIdle(): void;
}

/** A framework's loop within a body, and how many operations it is awaiting. */
interface Loop {
  replay: Replay;
  awaits: number;
}

const loops = new AsyncLocalStorage<Loop>();

const NOTHING = (): void => undefined;

/**
 * Takes the body of a handler, or of a step, through what earlier runs have recorded for it.
 *
 * Outcomes are handed over one at a time in the order of the log, on the first run as on a later one, and the code
 * that awaits one comes to its next wait before the next is given. So parallel branches go on in the same order
 * each time, races have the same winner, and repeats of a name get the same numbers.
 *
 * A record that the run does not come to is passed over, unless it is where the last run stopped: an operation that
 * is still open, or an outcome that nothing has followed.
 */
export class Replay {
  /** Whether new work is admitted. */
  isBack: boolean;
  /** The body has awaited something that is not the task's own, so what it does next may vary from run to run. */
  hasStrayed = false;
  /** The latest position whose outcome has been handed over, and how many turns there have been. */
  position = 0;
  turn = 0;
  /** The next to be handed over comes last. */
  private readonly queue: Slot[] = [];
  /** The places of the records that the run has yet to come to. */
  private readonly ahead = new Map<string, Slot[]>();
  private readonly passed = new Set<Operation>();
  private readonly entrants = new Map<Entrant, { admit: () => void; refuse: (error: Error) => void }>();
  /** The latest position that any record began after. */
  private readonly followed: number = 0;
  private readonly loops = new Set<Loop>();
  private reserved = 0;
  /** How many of the queue's slots a branch awaits. */
  private awaitedSlots = 0;
  /** The first record that was passed over since the run last came to one. */
  private missed: Operation | undefined;
  private isInTurn = false;
  private isScheduled = false;
  private timer: NodeJS.Timeout | undefined;
  private refusal: (() => Error) | undefined;

  constructor(
    private readonly records: Operation[],
    private readonly point: ResumePoint | undefined,
    private readonly host: ReplayHost,
  ) {
    const { position: last = 0, epoch = 0 } = point?.key === undefined ? { ...point } : {};
    const atPoint: Slot[] = [];
    for (const record of records) {
      const slots = [slotAt(record.position, record)];
      // What was open at the resume point has to be reached before the run is there.
      if (record.epoch < epoch && record.position > last && !record.inPassing) {
        const open = slotAt(last + 0.5, record);
        atPoint.push(open);
        slots.splice(0, record.outcome ? 0 : 1, open);
      }
      this.ahead.set(record.key, slots);
      this.queue.push(...slots);
      this.followed = Math.max(this.followed, record.after);
    }
    const give = (): void => (atPoint.some((slot) => slot.give) ? host.onResumePoint() : undefined);
    if (atPoint[0]) this.queue.push({ position: last + 0.75, isReserved: true, give });
    this.queue.sort((a, b) => (a.position === b.position ? 0 : a.position - b.position)).reverse();
    this.reserved = this.queue.length;
    this.isBack = this.reserved === 0;
  }

  get isIdle(): boolean {
    return this.queue.length === 0 && !this.isInTurn && !this.isBusy;
  }

  /** Whether a loop is between two of its operations. It is then on its way, however long that takes. */
  get isBusy(): boolean {
    for (const { awaits } of this.loops) if (awaits === 0) return true;
    return false;
  }

  /** Whether some branch awaits a recorded outcome. */
  get hasWaitingBranch(): boolean {
    return this.awaitedSlots > 0;
  }

  hasReached(record: Operation): boolean {
    return !this.ahead.has(record.key) && !this.passed.has(record);
  }

  /** Runs a framework's loop, which names its operations itself. What it awaits between them is the task's own. */
  async loop<T>(work: () => Promise<T>): Promise<T> {
    const loop = { replay: this, awaits: 0 };
    this.loops.add(loop);
    const working = this.awaited(loops.run(loop, work));
    await working.catch(NOTHING);
    this.loops.delete(loop);
    return this.first(working);
  }

  /** Notes that the calling code awaits this operation. */
  awaited<T>(operation: Promise<T>): Promise<T> {
    const loop = loops.getStore();
    if (loop?.replay !== this) return operation;
    const count = (change: number): void => {
      loop.awaits += change;
      this.progress();
      this.host.onIdle();
    };
    count(1);
    return operation.finally(() => count(-1));
  }

  /** The code that runs from now until its next real wait follows from what the task has given it. */
  takeTurn(): void {
    const turn = (this.turn += 1);
    this.isInTurn = true;
    afterMicrotasks(() => {
      if (this.turn !== turn) return;
      this.isInTurn = false;
      if (this.queue.at(-1)?.give && !this.isScheduled && !this.isTurnOfOthers) return this.giveNext();
      this.progress();
      if (this.queue.length === 0) this.host.onIdle();
    });
  }

  /** To be called whenever the body calls the task. */
  noteCall(): void {
    this.hasStrayed ||= this.isStraying;
  }

  /** Whether the calling code goes on from something that is not the task's own. */
  get isStraying(): boolean {
    return !this.isInTurn && loops.getStore()?.replay !== this;
  }

  /** The run has come to this record, which has no outcome. */
  reach(record: Operation): void {
    for (const slot of this.arrive(record)) slot.give = NOTHING;
    this.progress();
  }

  /** The run has come to this record. It settles as `outcome` does, in its turn. */
  recall<T>(record: Operation, what: string, outcome: Promise<T>): Promise<T> {
    return this.fill(this.slotOf(record), what, outcome);
  }

  /** The same for an outcome that is at hand. A long task has thousands, and each promise saved here counts. */
  recallValue<T>(record: Operation, what: string, value: T): Promise<T> {
    const slot = this.slotOf(record);
    const recalled = new Watched<T>((resolve) => (slot.give = () => resolve(value)));
    slot.what = what;
    this.awaitedSlots += 1;
    this.progress();
    return recalled;
  }

  /** Settles as `work` does, after all that is waiting here with an earlier position. */
  at<T>(position: number, work: Promise<T>): Promise<T> {
    return this.fill(this.insert(position), '', work);
  }

  /** For work that is not recorded, and takes longer on one run than on another: no outcome overtakes it. */
  first<T>(work: Promise<T>): Promise<T> {
    return this.at(-Infinity, work);
  }

  /** Resolves when the run may do something new, and rejects if it ends first. */
  admit(entrant: Entrant): Promise<void> {
    return new Promise((admit, refuse) => {
      if (this.refusal) return refuse(this.refusal());
      if (this.isBack) return admit();
      this.entrants.set(entrant, { admit, refuse });
      this.progress();
    });
  }

  /** The run takes no more. Those who wait to be admitted get this error, and no outcome waits for a missing record. */
  close(error: () => Error): void {
    this.refusal = error;
    clearTimeout(this.timer);
    for (const { refuse } of this.entrants.values()) refuse(error());
    this.entrants.clear();
    for (const slot of [...this.ahead.values()].flat()) slot.give = NOTHING;
    this.progress();
  }

  private arrive(record: Operation): Slot[] {
    const slots = this.ahead.get(record.key) ?? [];
    this.ahead.delete(record.key);
    this.passed.delete(record);
    if (record.key === this.point?.key) this.host.onResumePoint();
    return slots;
  }

  private slotOf(record: Operation): Slot {
    const slots = this.arrive(record);
    const last = slots.pop() ?? this.insert(record.position);
    for (const slot of slots) slot.give = NOTHING;
    return last;
  }

  private insert(position: number): Slot {
    const index = this.queue.findLastIndex((slot) => slot.position > position) + 1;
    const slot = { position };
    this.queue.splice(index, 0, slot);
    return slot;
  }

  private fill<T>(slot: Slot, what: string, work: Promise<T>): Promise<T> {
    slot.what = what;
    if (what) this.awaitedSlots += 1;
    return new Promise((resolve, reject) => {
      const ready = (give: () => void): void => {
        slot.give = give;
        this.progress();
      };
      work.then(
        (value) => ready(() => resolve(value)),
        (error: unknown) => ready(() => reject(error)),
      );
    });
  }

  private get isTurnOfOthers(): boolean {
    return this.turn % TURN_EVERY === TURN_EVERY - 1;
  }

  /** Sees to whatever can happen next. */
  private progress(): void {
    const next = this.queue.at(-1);
    clearTimeout(this.timer);
    if (next?.give && !this.isInTurn && !this.isScheduled) {
      this.isScheduled = true;
      if (this.isTurnOfOthers) setImmediate(this.giveNext);
      else afterMicrotasks(this.giveNext);
    }
    if (this.isBack || this.refusal) return;
    if (this.reserved === 0 && !this.isSuspect) return this.comeBack();
    if (!this.isInTurn && !this.isBusy && !next?.give && next?.what === undefined)
      this.awaitRecord(next?.record);
  }

  private readonly giveNext = (): void => {
    this.isScheduled = false;
    for (let slot = this.queue.at(-1); slot?.give && !this.isInTurn; slot = this.queue.at(-1)) {
      this.queue.pop();
      if (slot.isReserved) [this.reserved, this.missed] = [this.reserved - 1, undefined];
      if (slot.what) this.awaitedSlots -= 1;
      if (slot.what !== undefined) this.takeTurn();
      if (slot.what !== undefined && Number.isFinite(slot.position))
        this.position = Math.max(this.position, slot.position);
      slot.give();
    }
    this.progress();
    if (this.isIdle) this.host.onIdle();
  };

  /** New work that came in the place of a record may be the same work under a new name. */
  private get isSuspect(): boolean {
    if (this.passed.size === 0 || this.host.mayDiffer) return false;
    return (
      this.isEntering('work', 'question') && ![...this.passed].every((one) => this.isChangedQuestion(one))
    );
  }

  /** A question whose answer nothing has followed may become another. */
  private isChangedQuestion({ kind, position }: Operation): boolean {
    return kind === 'question' && position > this.followed && this.isEntering('question');
  }

  private isEntering(...kinds: Entrant['kind'][]): boolean {
    return [...this.entrants.keys()].some(({ kind }) => kinds.includes(kind));
  }

  private mayPass(record: Operation | undefined): record is Operation {
    if (!record || !this.ahead.has(record.key)) return false;
    if (this.host.mustHeed(record)) return this.isChangedQuestion(record);
    if (this.host.mayDiffer) return true;
    // Where the run has fewer repeats of a name than the record, nothing says which of them is gone.
    const firstKey = keyOf(labelOf(record.key), 0);
    const first = this.ahead.has(firstKey) ? undefined : this.records.find(({ key }) => key === firstKey);
    if (first && first.kind !== 'question' && !this.passed.has(first)) return false;
    return record.position <= this.followed || this.isChangedQuestion(record);
  }

  /** Nothing shows whether a branch is still on its way to the record, so it is given some time. */
  private awaitRecord(record: Operation | undefined): void {
    const entrants = [...this.entrants.keys()];
    const instead = (
      entrants.find(({ kind }) => kind !== 'open') ??
      this.queue.findLast(({ what }) => what) ??
      entrants[0]
    )?.what;
    // With nobody held up, the handler is simply busy.
    if (instead === undefined) return;
    if (this.mayPass(record)) {
      this.timer = setTimeout(() => this.pass(), this.passed.size > 0 ? NEXT_PASS_MS : PASS_MS);
      return;
    }
    const isRefusal = record && this.host.mustHeed(record);
    const missed = isRefusal ? record : (this.missed ?? record ?? ([...this.passed][0] as Operation));
    this.timer = setTimeout(() => this.host.onStuck(missed, instead), this.host.patienceMs);
  }

  private pass(): void {
    for (let record; this.mayPass((record = this.queue.at(-1)?.record));) {
      this.passed.add(record);
      this.missed ??= record;
      for (const slot of this.ahead.get(record.key) ?? []) {
        this.queue.splice(this.queue.lastIndexOf(slot), 1);
        this.reserved -= 1;
      }
      this.ahead.delete(record.key);
    }
    this.progress();
  }

  private comeBack(): void {
    this.isBack = true;
    this.host.onBack([...this.passed]);
    // The handler's end goes first, so that no work begins which it would cut short.
    const waiting = [...this.entrants].sort(
      ([a], [b]) => Number(b.kind === 'end') - Number(a.kind === 'end'),
    );
    this.entrants.clear();
    for (const [, { admit }] of waiting) admit();
  }
}

function slotAt(position: number, record: Operation): Slot {
  return { position, isReserved: true, record, what: undefined, give: undefined };
}
