import fc from 'fast-check';
import type { TaskStore } from 'nest-a2a';
import { seeded } from '../unsteady-store.js';
import { BASIC_OPS, placesOf, programs, WAITING_OPS, type Program } from './program.js';
import { runTrials, Trial } from './trials.js';

const STATES = { complete: 'TASK_STATE_COMPLETED', fail: 'TASK_STATE_FAILED' };

const PAYING: Program = {
  ops: [
    {
      parallel: [
        ['step', 'step'],
        ['step', 'progress', 'step'],
        [{ inStep: ['step'] }, 'child'],
      ],
    },
    'ask',
  ],
  ending: 'complete',
};

const REFUNDING: Program = {
  ops: [
    'hold',
    'ask in time',
    {
      parallel: [
        ['slowly flaky step', 'hold'],
        ['sleep', 'hold'],
      ],
    },
    'event',
  ],
  ending: 'canceled while it waits',
};

/** Runs each program whole; then the example with a crash at each entry, and the others with two at random. */
async function check(store: TaskStore, example: Program, generated: Program[], movesTime: boolean) {
  await store.open({ onEvicted() {} });
  try {
    const whole = [example, ...generated].map((program) => new Trial(program));
    await runTrials(whole, store, movesTime);
    const expected = new Map(whole.map(({ program }) => [program, endOf(program)]));
    expect(whole.flatMap((trial) => trial.faults(expected.get(trial.program)!))).toEqual([]);

    const random = seeded(5);
    const crashed = whole.flatMap(({ program, entries }) => {
      if (program === example) return entries.map((_, at) => new Trial(program, [at]));
      const points = [random(), random()].map((share) => Math.floor(share * entries.length));
      return new Trial(
        program,
        points.sort((a, b) => a - b),
      );
    });
    await runTrials(crashed, store, movesTime);
    expect(crashed.flatMap((trial) => trial.faults(expected.get(trial.program)!))).toEqual([]);
    expect(crashed.filter(({ crashes }) => crashes > 0).length).toBeGreaterThan(crashed.length * 0.8);
  } finally {
    await store.close();
  }
}

function endOf({ ops, ending }: Program): Trial['end'] {
  const state = STATES[ending as keyof typeof STATES];
  return {
    state: (state ?? 'TASK_STATE_CANCELED') as Trial['end']['state'],
    said: state ? placesOf(ops, /./).join(' ') : '',
    emitted: placesOf(ops, /emit/).sort(),
  };
}

export function checkBranchingPrograms(store: TaskStore, numRuns: number, seed = 12): Promise<void> {
  return check(store, PAYING, fc.sample(programs(BASIC_OPS, ['complete']), { seed, numRuns }), false);
}

export function checkWaitingPrograms(store: TaskStore, numRuns: number, seed = 16): Promise<void> {
  const endings: Program['ending'][] = [
    'complete',
    'fail',
    'canceled while it waits',
    'canceled within a step',
  ];
  const generated = fc.sample(programs([...BASIC_OPS, ...WAITING_OPS], endings), { seed, numRuns });
  return check(store, REFUNDING, generated, true);
}
