import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { Controller } from '@nestjs/common';
import {
  AgentSkill,
  CurrentTask,
  partsToText,
  TextPart,
  type TaskContext,
  type TaskRecord,
  type TaskStore,
} from 'nest-a2a';
import { connectAgent } from 'nest-a2a/client';
import { advanceTime } from 'nest-a2a/testing';
import { startApp, type TestApp } from '../app.js';
import { skillApp } from '../skill-app.js';
import { seeded } from '../unsteady-store.js';
import { crashingStore } from './crashing-store.js';
import { DAY, placesOf, runProgram, type Program } from './program.js';

/** Longer than any lease. A task with no write for so long fails the test with its log, and the apps are closed. */
const STUCK_MS = 60_000;

/** One task of a program, and all that was seen of it. */
export class Trial {
  id = '';
  record!: TaskRecord;
  readonly entries: any[] = [];
  readonly keys = new Map<string, Set<string>>();
  readonly workedAgain: string[] = [];
  readonly undone: string[] = [];
  readonly children: string[] = [];
  crashes = 0;
  writtenAt = 0;

  /** Its process dies at each of these entries in turn: before the write that holds it if it is odd, else after. */
  constructor(
    readonly program: Program,
    readonly crashAt: number[] = [],
  ) {}

  get end() {
    const { status, artifacts = [] } = this.record.task;
    const said = artifacts.find(({ artifactId }) => artifactId === 'response') ?? status.message;
    const emitted = artifacts.flatMap(({ parts }) => (parts[0]!.data as string | undefined) ?? []);
    return { state: status.state, said: partsToText(said?.parts ?? []), emitted: emitted.sort() };
  }

  /** Which laws it broke. `expected` is how its program ends when nothing crashes. */
  faults(expected: Trial['end']): string[] {
    const { ops } = this.program;
    const held = this.entries.filter(({ type, key }) => type === 'step' && this.#hasUndo(key));
    const newestFirst =
      this.end.state === 'TASK_STATE_COMPLETED' ? [] : held.map(({ result }) => result).reverse();
    const asked = this.entries.flatMap(({ question }) => (question ? partsToText(question.prompt) : []));
    const keys = [...this.keys.values()].flatMap((set) => [...set]);
    const laws = {
      'ends the same': [this.end, expected],
      'runs no recorded step again': [this.workedAgain, []],
      'gives each step one key of its own': [
        [keys.length, new Set(keys).size],
        [this.keys.size, this.keys.size],
      ],
      'starts each child once': [this.children.toSorted(), placesOf(ops, /child/).sort()],
      'asks each question once': [asked.length, placesOf(ops, /ask|suspending/).length],
      'undoes the newest step first': [[...new Set(this.undone)], newestFirst],
    };
    return Object.entries(laws)
      .filter(([, [got, wanted]]) => !isDeepStrictEqual(got, wanted))
      .map(([law, values]) => `${law}: ${JSON.stringify([...values, this.program, this.crashAt])}`);
  }

  #hasUndo(key: string): boolean {
    return this.entries.some((entry) => entry.type === 'step-begun' && entry.key === key);
  }
}

/** Takes the trials to their ends, side by side. A new process follows for as long as any has lost its last. */
export async function runTrials(trials: Trial[], store: TaskStore, movesTime: boolean): Promise<void> {
  const random = seeded(7);
  const byId = new Map<string, Trial>();
  const children = await skillApp(
    async (task, { name, place, asks }) => {
      await task.step('note', () => trials[name]!.children.push(place));
      await sleep(random() * 8);
      return asks ? task.ask(place) : place;
    },
    { deduplicate: 'always' },
  );
  const child = connectAgent({ url: children.url });
  let app: TestApp;

  @Controller()
  class Programs {
    @AgentSkill({ description: 'Runs a generated program.', restarts: 10 })
    run(@TextPart() name: string, @CurrentTask() task: TaskContext) {
      const trial = trials[Number(name)]!;
      const { tasks } = app;
      return runProgram(trial.program, task, {
        name,
        random,
        child,
        worked(place, key) {
          trial.keys.set(place, (trial.keys.get(place) ?? new Set()).add(key));
          const isRecorded = ({ result, kept, failure }: any) =>
            result === place || (kept && failure.message === place);
          if (trial.entries.some(isRecorded)) trial.workedAgain.push(place);
        },
        failures: (place) => trial.entries.filter(({ failure }) => failure?.message === place).length,
        undone: (place) => void trial.undone.push(place),
        cancel: () => tasks.cancel(task.id),
      });
    }
  }

  try {
    for (let left = trials; left.length > 0;) {
      const { view, dead } = crashingStore(
        store,
        ({ taskId, entries }) => {
          const trial = byId.get(taskId);
          const at = trial?.crashAt[trial.crashes];
          if (!trial || at === undefined || trial.entries.length + entries.length <= at) return undefined;
          trial.crashes += 1;
          return at % 2 ? 'before' : 'after';
        },
        ({ taskId, entries }) => {
          const parsed = entries.map((text) => JSON.parse(text));
          const trial =
            byId.get(taskId) ?? trials[Number(parsed.find(({ message }) => message).message.parts[0].text)]!;
          byId.set((trial.id = taskId), trial);
          trial.entries.push(...parsed);
          trial.writtenAt = Date.now();
        },
      );
      const options = { store: view, retention: { waitingMs: Infinity } };
      app = await startApp({ controllers: [Programs], options });
      try {
        const configuration = { returnImmediately: true };
        if (left === trials) await Promise.all(trials.map((_, n) => app.send(`${n}`, { configuration })));
        await drive(app, left, dead, movesTime);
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

/** Plays the caller, the provider of events and the passing days, until each task is over or its process is dead. */
async function drive(app: TestApp, trials: Trial[], dead: Set<string>, movesTime: boolean): Promise<void> {
  const began = Date.now();
  for (let open = trials; open.length > 0;) {
    const stuck = open.find(({ writtenAt }) => Date.now() - Math.max(writtenAt, began) > STUCK_MS);
    if (stuck) throw new Error(`A task does not go on: ${JSON.stringify(stuck)}`);
    const isOpen = await Promise.all(
      open.map((trial) =>
        nudge(app, trial).catch((error) => (dead.has(trial.id) ? false : Promise.reject(error))),
      ),
    );
    open = open.filter(({ id }, index) => isOpen[index] && !dead.has(id));
    await (movesTime ? advanceTime(app.app, DAY) : sleep(20));
  }
}

async function nudge({ tasks }: TestApp, trial: Trial): Promise<boolean> {
  const { id } = trial;
  trial.record = (await tasks.get(id))!;
  const { task, question, waitingFor = [], steps = [] } = trial.record;
  if (question && !question.text.startsWith('Ignore')) await tasks.answer(id, question.text);
  for (const { name = '' } of waitingFor.filter(({ kind }) => kind === 'event')) {
    if (name === 'cancel') await tasks.cancel(id);
    else if (name !== 'never') await tasks.notify(id, name, name, { key: name });
  }
  return /WORKING|SUBMITTED|REQUIRED/.test(task.status.state) || steps.some(({ undo }) => undo === 'pending');
}
