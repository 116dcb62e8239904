import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { ConflictException, Controller } from '@nestjs/common';
import {
  AgentSkill,
  CurrentTask,
  partsToText,
  TextPart,
  type TaskContext,
  type TaskRecord,
  type TaskStore,
  type TaskWrite,
} from 'nest-a2a';
import { connectAgent } from 'nest-a2a/client';
import { advanceTime } from 'nest-a2a/testing';
import { startApp, type TestApp } from '../app.js';
import { skillApp } from '../skill-app.js';
import { seeded } from '../unsteady-store.js';
import { crashingStore } from './crashing-store.js';
import { DAY, Handler, placesOf, type Change, type Program } from './program.js';
import { precedes, World } from './world.js';

/** Longer than any lease. A task with no write for so long, and through so many nudges, is given up. */
const HANGS = { ms: 30_000, nudges: 5 };
const COMMITTED = '\nWork that cannot be taken back is done, or may be. Do not send this again.';
const STATES = { complete: 'COMPLETED', fail: 'FAILED', 'invalid input': 'REJECTED' };

export interface Mishaps {
  /** Its process dies at each of these entries in turn: before the write that holds it if it is odd, else after. */
  crashAt?: number[];
  /** The code changes as this run begins, and the change is taken back if the task gets stuck. */
  change?: Change & { run: number };
}

/** One task of a program, with its retry if it has one, and all that was seen of it. */
export class Trial {
  readonly ids: string[] = [];
  readonly world = new World();
  readonly answered: string[] = [];
  readonly children: string[] = [];
  record!: TaskRecord;
  entries = 0;
  runs = 0;
  crashes = 0;
  writtenAt = 0;
  /** Since the last write. On a busy machine, a single round can take longer than a lease. */
  nudges = 0;
  wasStuck = false;
  private activityAtChange: number | undefined;

  constructor(
    readonly program: Program,
    readonly mishaps: Mishaps = {},
  ) {}

  get id(): string {
    return this.ids.at(-1)!;
  }

  /** Gives the change that the new run's code has, if any. */
  beginRun(): Change | undefined {
    const { change } = this.mishaps;
    if (++this.runs < (change?.run ?? Infinity) || this.wasStuck) return undefined;
    this.activityAtChange ??= this.world.activity;
    return change;
  }

  onWritten({ taskId, entries, head }: TaskWrite): void {
    const { world, activityAtChange } = this;
    if (!this.ids.includes(taskId)) this.ids.push(taskId);
    this.entries += entries.length;
    [this.writtenAt, this.nudges] = [Date.now(), 0];
    // A run that tries a stuck task again has a lease that is due, and a task that is left stuck has none.
    if (head?.attention !== 'stuck' || head.dueAt !== null) return;
    if (activityAtChange === undefined || this.wasStuck || this.mishaps.change?.kind === 'added in passing')
      world.faults.add('it was stuck without cause');
    else if (world.activity > activityAtChange) world.faults.add('it had an effect, and then was stuck');
    this.wasStuck = true;
  }

  /** Which laws it broke. Its program's text says how it has to end. */
  faults(): string[] {
    const { world, program, mishaps } = this;
    const { ops, ending } = program;
    const { status, artifacts = [] } = this.record.task;
    const response = artifacts.find(({ artifactId }) => artifactId === 'response') ?? status.message;
    const emitted = artifacts.flatMap(({ parts }) => (parts[0]!.data as string | undefined) ?? []);
    const isRemoved = (place: string) => mishaps.change?.kind === 'removed' && mishaps.change.place === place;
    const standing = (places: string[]) => places.filter((place) => world.effects.get(place)?.size);
    const steps = placesOf(ops, /^(step|commit|outage|read)$|flaky|attempts/).filter(
      (one) => !isRemoved(one),
    );
    const holds = placesOf(ops, /hold/);
    const commits = placesOf(ops, /commit/);
    const uncommitted = holds.filter((hold) => commits.every((commit) => precedes(commit, hold)));

    const laws: Record<string, unknown[] | false> = {
      'ends in its state': [status.state, `TASK_STATE_${STATES[ending as 'fail'] ?? 'CANCELED'}`],
      'gives its result': /complete|fail/.test(ending) && [
        partsToText(response?.parts ?? []),
        placesOf(ops, /./).join(' ') + (ending === 'fail' && commits.length > 0 ? COMMITTED : ''),
      ],
      // Output has no record, so one that is moved past a wait goes out again.
      'publishes each output once': mishaps.change?.kind !== 'reordered' && [
        emitted.sort(),
        placesOf(ops, /emit/).sort(),
      ],
      'loses no effect': [standing(steps), steps],
      'repeats no effect': [[...world.effects].filter(([, keys]) => keys.size > 1).map(([at]) => at), []],
      'keeps its holds': ending === 'complete' && [standing(holds), holds],
      'releases its holds': ending !== 'complete' && [standing(uncommitted), []],
      'starts each child once': [this.children.toSorted(), placesOf(ops, /child/).sort()],
      'asks each question once': [this.answered, [...new Set(this.answered)]],
    };
    const broken = Object.entries(laws).flatMap(([law, values]) =>
      values && !isDeepStrictEqual(values[0], values[1]) ? `${law}: ${JSON.stringify(values)}` : [],
    );
    const faults = [...world.faults, ...broken];
    const { stuck, error } = this.record;
    return faults.length > 0 ? [JSON.stringify({ faults, program, ...mishaps, stuck, error })] : [];
  }
}

/** Takes the trials to their ends, side by side. A new process follows for as long as any has lost its last. */
export async function runTrials(trials: Trial[], store: TaskStore): Promise<void> {
  const random = seeded(7);
  const byId = new Map<string, Trial>();
  const children = await skillApp(async (task, { name, place, asks }) => {
    await task.step('note', () => trials[name]!.children.push(place));
    await sleep(random() * 8);
    return asks ? task.ask(place) : place;
  });
  const child = connectAgent({ url: children.url });
  let app: TestApp;

  @Controller()
  class Programs {
    @AgentSkill({ description: 'Runs a generated program.', restarts: 10 })
    run(@TextPart() text: string, @CurrentTask() task: TaskContext) {
      const [, name = '', version] = text.split(' ');
      const trial = trials[Number(name)]!;
      const { tasks } = app;
      const cancel = () => tasks.cancel(task.id).catch(() => undefined);
      const given = { task, name, random, child, cancel, world: trial.world, change: trial.beginRun() };
      return new Handler(trial.program, given).run(version === 'draft');
    }
  }

  function diesAt({ taskId, entries }: TaskWrite) {
    const trial = byId.get(taskId);
    const at = trial?.mishaps.crashAt?.[trial.crashes];
    if (!trial || at === undefined || trial.entries + entries.length <= at) return undefined;
    trial.crashes += 1;
    return at % 2 ? 'before' : 'after';
  }

  function onWritten(write: TaskWrite): void {
    const trial = byId.get(write.taskId) ?? trials[Number(/"trial (\d+)/.exec(write.entries.join())![1])]!;
    byId.set(write.taskId, trial);
    trial.onWritten(write);
  }

  try {
    for (let left = trials; left.length > 0;) {
      const { view, dead } = crashingStore(store, diesAt, onWritten);
      const options = { store: view, retention: { waitingMs: Infinity, finishedMs: Infinity } };
      app = await startApp({ controllers: [Programs], options });
      try {
        const send = ({ program }: Trial, n: number) =>
          app.send(`trial ${n} ${program.corrected ? 'draft' : 'final'}`, { configuration: AT_ONCE });
        if (left === trials) await Promise.all(trials.map(send));
        await drive(app, left, dead);
      } finally {
        await app.close();
      }
      left = left.filter(({ id }) => dead.has(id));
      // The leases of the dead process run out now. A task that sleeps has none, and its alarm wakes it.
      const leased = (await store.heads([...dead])).filter(({ dueAt }) => dueAt !== null);
      await store.renew(leased, 1);
    }
  } finally {
    await children.app.close();
  }
}

const AT_ONCE = { returnImmediately: true };

/** Plays the caller, the operator, the provider of events and the passing days, until each task is over or its process is dead. */
async function drive(app: TestApp, trials: Trial[], dead: Set<string>): Promise<void> {
  const began = Date.now();
  const goesOn = async (trial: Trial): Promise<boolean> => {
    const hangs = trial.nudges++ > HANGS.nudges && Date.now() - Math.max(trial.writtenAt, began) > HANGS.ms;
    if (hangs) trial.world.faults.add(`it hangs at ${JSON.stringify(trial.record.waitingFor)}`);
    if (hangs || trial.world.faults.size > 0) {
      trial.record = (await app.tasks.get(trial.id)) ?? trial.record;
      await app.tasks.cancel(trial.id).catch(() => undefined);
      return false;
    }
    return nudge(app, trial).catch((error: unknown) => {
      // The task has moved on since it was read.
      if (error instanceof ConflictException || trial.ids.some((id) => dead.has(id))) return true;
      throw error;
    });
  };
  for (let open = trials; open.length > 0;) {
    const isOpen = await Promise.all(open.map(goesOn));
    open = open.filter(({ id }, index) => isOpen[index] && !dead.has(id));
    await advanceTime(app.app, DAY);
  }
}

async function nudge(app: TestApp, trial: Trial): Promise<boolean> {
  const { tasks } = app;
  const { id, world } = trial;
  trial.record = (await tasks.get(id))!;
  const { task, question, error, waitingFor = [], steps = [] } = trial.record;
  if (question) await answer(app, trial);
  for (const { name = '' } of waitingFor.filter(({ kind }) => kind === 'event')) {
    if (name === 'cancel') await tasks.cancel(id);
    // A provider knows only the first task's id.
    else if (name !== 'never') await tasks.notify(trial.ids[0]!, name, name, { key: name });
  }
  if (/WORKING|SUBMITTED|REQUIRED/.test(task.status.state) || steps.some(({ undo }) => undo === 'pending'))
    return true;
  // A floating branch may hold a failure that ends the retry in its turn.
  const outages = placesOf(trial.program.ops, /outage/);
  if (trial.ids.length > outages.length || !error?.step || !outages.includes(error.message)) return false;
  world.retry();
  await tasks.retry(id, { force: true });
  return true;
}

async function answer(app: TestApp, { id, record, answered, world }: Trial): Promise<void> {
  const { text, id: questionId } = record.question!;
  const inputs = record.task.history!.map(({ parts }) => partsToText(parts));
  const input = inputs.findLast((one) => one.startsWith('trial'))!;
  if (text.startsWith('Ignore')) return;
  if (text.startsWith('Lost')) world.faults.add(`it asks "${text}", which has lost its race`);
  else if (text === 'Which?') await app.tasks.answer(id, input.split(' ')[2]!, { questionId });
  else if (!text.startsWith('p.'))
    await app.send(input.replace('draft', 'final'), { taskId: id, configuration: AT_ONCE });
  else {
    await app.tasks.answer(id, text.split(' ')[0]!, { questionId });
    answered.push(text);
  }
}
