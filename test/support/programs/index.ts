import fc from 'fast-check';
import type { TaskStore } from 'nest-a2a';
import { seeded } from '../unsteady-store.js';
import { CHILDREN, OPS, placesOf, programs, type Change, type Program } from './program.js';
import { runTrials, Trial } from './trials.js';

// Each check gives the laws that were broken, with the program that broke them, and how many trials met their mishap.

export interface Sample {
  seed: number;
  numRuns: number;
  /** The ops that programs are made of. */
  words?: string[];
}

const ENDINGS: Program['ending'][] = [
  'complete',
  'fail',
  'invalid input',
  'canceled while it waits',
  'canceled within a step',
];

const REFUNDING: Program = {
  ops: [
    'hold',
    'ask',
    {
      parallel: [
        ['slowly flaky step', 'commit'],
        ['sleep', 'child'],
      ],
    },
    'hold',
    'event',
  ],
  ending: 'canceled while it waits',
};

/** The ops that each change can be made to. */
const CHANGES: [Change['kind'], RegExp][] = [
  ['renamed', /^(step|hold|commit|sleep|flaky step|caught failure)$/],
  ['added', /./],
  ['added in passing', /./],
  ['removed', /^(step|sleep|event)$/],
  ['reordered', /^(step|ask|sleep|event|caught failure)$/],
  ['reworded', /^ask( in time)?$/],
  ['read again', /^read$/],
];

/** Runs each program whole, and then with two crashes at random. The example gets a crash at each of its entries. */
export function checkCrashes(store: TaskStore, { words = OPS, ...sample }: Sample) {
  const generated = fc.sample(programs([...words, ...CHILDREN], ENDINGS), sample);
  return check(store, [REFUNDING, ...generated], (whole, random) =>
    whole.program === REFUNDING
      ? Array.from({ length: whole.entries }, (_, at) => new Trial(REFUNDING, { crashAt: [at] }))
      : [crashing(whole, random)],
  );
}

/** Runs programs that fail for an outage and are then retried: whole, and with crashes. */
export function checkRetries(store: TaskStore, { words = OPS, ...sample }: Sample) {
  const failing = programs([...words, 'outage', 'outage'], ['complete', 'canceled while it waits']).map(
    (program) => ({ ...program, ops: [...program.ops, 'outage'] }),
  );
  return check(store, fc.sample(failing, sample), (whole, random) => [crashing(whole, random)]);
}

/** Runs each program whole, and then with each kind of change from one of its later runs on. */
export function checkChanges(store: TaskStore, { words = OPS, ...sample }: Sample) {
  const named = programs([...words, 'read', 'read'], ['complete', 'fail']).map((program): Program => ({
    ...program,
    ops: [...program.ops, 'event'],
    ownNames: true,
  }));
  return check(store, fc.sample(named, sample), ({ program, runs }, random) =>
    CHANGES.flatMap(([kind, pattern]) => {
      const places = placesOf(program.ops, pattern);
      const place = places[Math.floor(random() * places.length)];
      const run = 2 + Math.floor(random() * (runs - 1));
      return place ? new Trial(program, { change: { kind, place, run } }) : [];
    }),
  );
}

function crashing({ program, entries }: Trial, random: () => number): Trial {
  const points = [random(), random()].map((share) => Math.floor(share * entries));
  return new Trial(program, { crashAt: points.sort((a, b) => a - b) });
}

async function check(
  store: TaskStore,
  all: Program[],
  vary: (whole: Trial, random: () => number) => Trial[],
) {
  await store.open({ onEvicted() {} });
  try {
    const whole = all.map((program) => new Trial(program));
    await runTrials(whole, store);
    const random = seeded(5);
    const varied = whole.flatMap((trial) => (trial.faults().length > 0 ? [] : vary(trial, random)));
    await runTrials(varied, store);
    const share = (test: (trial: Trial) => unknown) => varied.filter(test).length / varied.length;
    return {
      faults: [...whole, ...varied].flatMap((trial) => trial.faults()),
      crashed: share(({ crashes }) => crashes),
      retried: share(({ ids }) => ids.length > 1),
      stuck: share(({ wasStuck }) => wasStuck),
    };
  } finally {
    await store.close();
  }
}
