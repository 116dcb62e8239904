import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { StepFailedError, TaskFailedException, type TaskContext } from 'nest-a2a';
import type { AgentClient } from 'nest-a2a/client';

export const DAY = 24 * 60 * 60 * 1000;

/** Every op gives a word that names its place in the program, so that a result in the wrong branch shows. */
export type Op = string | { parallel: Op[][] } | { inStep: Op[] };

export interface Program {
  ops: Op[];
  ending: 'complete' | 'fail' | 'canceled while it waits' | 'canceled within a step';
}

const WITHIN_STEPS = ['step', 'step', 'step', 'emitting step', 'progress'];
export const BASIC_OPS = [...WITHIN_STEPS, 'emit', 'ask', 'child', 'child that asks'];
export const WAITING_OPS = [
  'sleep',
  'event',
  'event that never comes',
  'ask in time',
  'ask that times out',
  'suspending child',
  'flaky step',
  'slowly flaky step',
  'failing step',
  'hold',
  'hold',
  'hold',
  'hold',
];

export function programs(words: string[], endings: Program['ending'][]): fc.Arbitrary<Program> {
  const list = <T>(item: fc.Arbitrary<T>, minLength: number, maxLength: number) =>
    fc.array(item, { minLength, maxLength });
  const ops = (from: string[], depth: number): fc.Arbitrary<Op[]> => {
    const word = fc.constantFrom(...from);
    if (depth === 0) return list(word, 1, 3);
    const parallel = list(ops(from, depth - 1), 2, 3).map((branches) => ({ parallel: branches }));
    const inStep = ops(WITHIN_STEPS, depth - 1).map((inner) => ({ inStep: inner }));
    return list(fc.oneof(word, word, parallel, parallel, inStep), 1, 3);
  };
  return fc.record({ ops: ops(words, 2), ending: fc.constantFrom(...endings) });
}

/** The places of the ops with these words, in the order of the program's text. */
export function placesOf(ops: Op[], pattern: RegExp, at = 'p'): string[] {
  return ops.flatMap((op, index) => {
    const place = `${at}.${index}`;
    if (typeof op === 'string') return pattern.test(op) ? [place] : [];
    if ('inStep' in op) return placesOf(op.inStep, pattern, place);
    return op.parallel.flatMap((branch, n) => placesOf(branch, pattern, `${place}.${n}`));
  });
}

/** What a program does to the world outside. */
export interface World {
  /** Names this task of the program. */
  name: string;
  random(): number;
  child: AgentClient;
  worked(place: string, idempotencyKey: string): void;
  /** How many failures of this step's work are in the log. */
  failures(place: string): number;
  undone(place: string): void;
  cancel(): Promise<unknown>;
}

export async function runProgram({ ops, ending }: Program, task: TaskContext, world: World) {
  const words = await runOps(ops, 'p', task, world);
  if (ending === 'fail') throw new TaskFailedException(words.join(' '));
  if (ending === 'canceled while it waits') await task.waitFor('cancel');
  if (ending === 'canceled within a step') {
    const work = async () => (await world.cancel().catch(() => undefined), 'last');
    await task.step('work', work, { undo: (place) => world.undone(place) });
  }
  return words.join(' ');
}

async function runOps(ops: Op[], at: string, task: TaskContext, world: World): Promise<string[]> {
  const words: string[] = [];
  for (const [index, op] of ops.entries()) {
    const place = `${at}.${index}`;
    if (typeof op === 'string') words.push(await runOp(op, place, task, world));
    else if ('inStep' in op) {
      const inner = async () => (await sleep(world.random() * 8), runOps(op.inStep, place, task, world));
      words.push(...(await task.step('work', inner)));
    } else {
      const branches = op.parallel.map((branch, n) => runOps(branch, `${place}.${n}`, task, world));
      words.push(...(await Promise.all(branches)).flat());
    }
  }
  return words;
}

/** All steps have one name, and so do all sleeps and all questions. */
async function runOp(op: string, place: string, task: TaskContext, world: World): Promise<string> {
  const work =
    (failures = 0) =>
    async ({ idempotencyKey }: { idempotencyKey: string }) => {
      world.worked(place, idempotencyKey);
      await sleep(world.random() * 8);
      if (world.failures(place) < failures) throw new Error(place);
      if (op === 'emitting step') await task.emit({ data: place });
      return place;
    };
  const call = async (input: object, suspend?: boolean) =>
    (await world.child.send({ data: { name: world.name, place, ...input } }, { parent: task, suspend })).text;

  switch (op) {
    case 'progress':
      return task.progress(place).then(() => place);
    case 'emit':
      return task.emit({ data: place }).then(() => place);
    case 'ask':
      return task.ask(place, { key: 'question' });
    case 'child':
      return call({});
    case 'child that asks':
      return call({ asks: true });
    case 'suspending child':
      return call({ asks: true }, true);
    case 'ask in time':
      return (await task.ask(place, { key: 'question', timeoutMs: 10_000 * DAY })) ?? 'timed out';
    case 'ask that times out':
      return (await task.ask(`Ignore ${place}`, { key: 'question', timeoutMs: DAY })) ?? place;
    case 'sleep':
      return task.sleep('nap', DAY * (1 + (place.length % 3))).then(() => place);
    case 'event':
      return (await task.waitFor(place)) as string;
    case 'event that never comes':
      return ((await task.waitFor('never', { timeoutMs: DAY })) as string | undefined) ?? place;
    case 'flaky step':
      return task.step('work', work(2), { attempts: 3, backoffMs: 2 });
    case 'slowly flaky step':
      return task.step('work', work(1), { attempts: 2, backoffMs: 60_000 });
    case 'failing step':
      return task.step('work', work(2), { attempts: 2, backoffMs: 2 }).then(
        () => 'succeeded',
        (error) => (error instanceof StepFailedError ? error.message : Promise.reject(error)),
      );
    case 'hold':
      return task.step('work', work(), { undo: (held) => world.undone(held) });
    default:
      return task.step('work', work());
  }
}
