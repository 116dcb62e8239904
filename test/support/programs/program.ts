import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import {
  InvalidInputException,
  StepFailedError,
  TaskFailedException,
  type StepOptions,
  type TaskContext,
} from 'nest-a2a';
import type { AgentClient } from 'nest-a2a/client';
import type { World } from './world.js';

export const DAY = 24 * 60 * 60 * 1000;
const NEVER = 10_000 * DAY;

/**
 * Every op gives a word that names its place in the program, so that a result in the wrong branch shows.
 * Of the two branches of `floating`, the first is awaited only after the second.
 */
export type Op = string | { parallel: Op[][] } | { floating: Op[][] } | { inStep: Op[] };

export interface Program {
  ops: Op[];
  ending: 'complete' | 'fail' | 'invalid input' | 'canceled while it waits' | 'canceled within a step';
  /** Each step is named after its place. Otherwise all have one name, and so do all sleeps and all questions. */
  ownNames?: boolean;
  /** Its first input is refused, and the caller corrects it. */
  corrected?: boolean;
}

/** What a deploy does to the op at this place. */
export interface Change {
  kind: 'renamed' | 'added' | 'added in passing' | 'removed' | 'reordered' | 'reworded' | 'read again';
  place: string;
}

const WITHIN_STEPS = ['step', 'step', 'typed step', 'emitting step', 'progress', 'caught failure', 'commit'];
export const OPS = [
  ...WITHIN_STEPS,
  'emit',
  'ask',
  'ask',
  'ask in time',
  'ask that times out',
  'sleep',
  'event',
  'event that never comes',
  'flaky step',
  'slowly flaky step',
  'nested attempts',
  'attempts around a commit',
  'hold',
  'hold',
  'hold',
  'hold',
  'race of steps',
  'race of events',
  'race that an event wins',
  'race that a failure wins',
];
export const CHILDREN = ['child', 'child that asks', 'suspending child'];

export function programs(words: string[], endings: Program['ending'][]): fc.Arbitrary<Program> {
  const list = <T>(item: fc.Arbitrary<T>, minLength: number, maxLength: number) =>
    fc.array(item, { minLength, maxLength });
  const inner = words.filter((word) => word === 'outage' || WITHIN_STEPS.includes(word));
  const ops = (from: string[], depth: number): fc.Arbitrary<Op[]> => {
    const word = fc.constantFrom(...from);
    if (depth === 0) return list(word, 1, 3);
    const parallel = fc.record({ parallel: list(ops(from, depth - 1), 2, 3) });
    const floating = fc.record({ floating: list(ops(from, depth - 1), 2, 2) });
    const inStep = fc.record({ inStep: ops(inner, depth - 1) });
    return list(fc.oneof(word, word, word, parallel, floating, inStep), depth, 3);
  };
  const corrected = fc.constantFrom(false, false, true);
  return fc.record({ ops: ops(words, 2), ending: fc.constantFrom(...endings), corrected });
}

/** The places of the ops with these words, in the order of the program's text. */
export function placesOf(ops: Op[], pattern: RegExp, at = 'p'): string[] {
  return ops.flatMap((op, index) => {
    const place = `${at}.${index}`;
    if (typeof op === 'string') return pattern.test(op) ? [place] : [];
    if ('inStep' in op) return placesOf(op.inStep, pattern, place);
    const branches = 'parallel' in op ? op.parallel : op.floating;
    return branches.flatMap((branch, n) => placesOf(branch, pattern, `${place}.${n}`));
  });
}

interface Surroundings {
  task: TaskContext;
  world: World;
  change: Change | undefined;
  random: () => number;
  child: AgentClient;
  /** Names this task of the program. */
  name: string;
  cancel(): Promise<unknown>;
}

/** One run of a program's handler. */
export class Handler {
  constructor(
    private readonly program: Program,
    private readonly given: Surroundings,
  ) {}

  async run(isDraft: boolean): Promise<string> {
    const { ops, ending, corrected } = this.program;
    const { task } = this.given;
    const invalid = new InvalidInputException([{ path: '', message: 'Not this one.' }]);
    // The caller answers this with the input that it has sent by then.
    if (corrected && (await task.ask('Which?')) !== (isDraft ? 'draft' : 'final')) return 'a stale answer';
    if (isDraft) throw invalid;
    const words = (await this.ops(ops, 'p')).join(' ');
    if (ending === 'fail') throw new TaskFailedException(words);
    if (ending === 'invalid input') await this.hold('last').then(() => Promise.reject(invalid));
    if (ending === 'canceled while it waits') await task.waitFor('cancel');
    if (ending === 'canceled within a step') await this.hold('last', () => this.given.cancel());
    return words;
  }

  private async ops(ops: Op[], at: string): Promise<string[]> {
    const order = [...ops.keys()];
    const moved = order.find((index) => this.isChanged('reordered', `${at}.${index}`));
    if (moved !== undefined) order.splice(moved ? moved - 1 : 1, 0, ...order.splice(moved, 1));
    const words: string[][] = [];
    for (const index of order) words[index] = await this.op(ops[index]!, `${at}.${index}`);
    return words.flat();
  }

  private async op(op: Op, place: string): Promise<string[]> {
    if (this.isChanged('added', place)) await this.step(`${place} new`);
    if (this.isChanged('added in passing', place)) await this.step(`${place} new`, { added: true });
    if (this.isChanged('removed', place)) return [place];
    if (typeof op === 'string') return [await this.word(op, place)];
    if ('inStep' in op) return this.given.task.step(this.nameOf(place), () => this.ops(op.inStep, place));
    const branches = ('parallel' in op ? op.parallel : op.floating).map((branch, n) =>
      this.ops(branch, `${place}.${n}`),
    );
    if ('floating' in op) await branches[1];
    return (await Promise.all(branches)).flat();
  }

  private async word(op: string, place: string): Promise<string> {
    const { task, world, child, name } = this.given;
    const key = this.program.ownNames ? undefined : 'question';
    const question = this.isChanged('reworded', place) ? `${place} please` : place;
    const nap = (ms: number) => task.sleep(this.nameOf(place), ms);
    const call = async (input: object, suspend?: boolean) =>
      (await child.send({ data: { name, place, ...input } }, { parent: task, suspend })).text;
    const failing = (times: number) => () => {
      if (world.tries(place) <= times) throw new Error(place);
    };
    const caught = (error: unknown) => {
      if (!(error instanceof StepFailedError)) throw error;
      world.saw(`${place} failure`, error.message);
      return error.message;
    };

    switch (op) {
      case 'progress':
        return task.progress(place).then(() => place);
      case 'emit':
        return task.emit({ data: place }).then(() => place);
      case 'emitting step':
        return this.step(place, {}, () => task.emit({ data: place }));
      case 'ask':
        return task.ask(question, { key });
      case 'ask in time':
        return (await task.ask(question, { key, timeoutMs: NEVER })) ?? 'timed out';
      case 'ask that times out':
        return (await task.ask(`Ignore ${place}`, { key, timeoutMs: DAY })) ?? place;
      case 'child':
        return call({});
      case 'child that asks':
        return call({ asks: true });
      case 'suspending child':
        return call({ asks: true }, true);
      case 'sleep':
        return nap(DAY * (1 + (place.length % 3))).then(() => place);
      case 'event':
        return (await task.waitFor(place)) as string;
      case 'event that never comes':
        return ((await task.waitFor('never', { timeoutMs: DAY })) as string | undefined) ?? place;
      case 'flaky step':
        return this.step(place, { attempts: 3, backoffMs: 2 }, failing(2));
      case 'slowly flaky step':
        return this.step(place, { attempts: 2, backoffMs: 60_000 }, failing(1));
      case 'nested attempts': {
        const twice = { attempts: 2, backoffMs: 2 };
        return task.step(this.nameOf(place), () => this.step(place, twice, failing(3)), twice);
      }
      case 'attempts around a commit': {
        const checkout = async () => {
          const quote = await task.step('quote', () => this.given.random());
          await this.step(place, { commit: true }, () => world.commit(place), `pay ${quote}`);
          await this.step(`${place} mail`, {}, () => {
            if (world.tries(`${place} mail`) === 1) throw new Error(place);
          });
          return place;
        };
        return task.step(this.nameOf(place), checkout, {
          attempts: 2,
          backoffMs: place.length % 2 ? 2 : 60_000,
        });
      }
      case 'caught failure':
        return this.step(place, {}, failing(Infinity)).catch(async (error: unknown) => {
          const message = caught(error);
          await this.step(`${place} instead`);
          return message;
        });
      case 'outage':
        return this.step(place, {}, failing(world.isRetried ? 0 : Infinity));
      case 'typed step': {
        const typed = { at: new Date(7), by: new Map([[place, Buffer.from(place)]]), cents: 10n, rate: NaN };
        const { at, by, cents, rate } = await task.step(this.nameOf(place), () => typed);
        const isKept = at.getTime?.() === 7 && cents === 10n && Number.isNaN(rate);
        return isKept ? String(by.get(place)) : 'other types';
      }
      case 'read': {
        const row = await sleep(1, this.isChanged('read again', place) ? 'second' : 'first');
        return this.step(place, {}, undefined, `${place} ${row}`);
      }
      case 'race of steps':
        world.saw(`${place} race`, await Promise.race([this.step(`${place} a`), this.step(`${place} b`)]));
        return place;
      case 'race of events':
        return Promise.race([task.waitFor('never'), task.waitFor(place)]) as Promise<string>;
      case 'race that an event wins':
        return Promise.race([nap(NEVER), task.waitFor(place)]) as Promise<string>;
      case 'race that a failure wins': {
        const failure = task.step(this.nameOf(place), failing(Infinity));
        return Promise.race([failure, task.ask(`Lost ${place}`)]).then(String, caught);
      }
      case 'hold':
        return this.hold(place);
      case 'commit':
        return this.step(place, { commit: true }, () => world.commit(place));
      default:
        return this.step(place);
    }
  }

  private hold(place: string, also?: () => unknown): Promise<string> {
    const { world } = this.given;
    world.holds.add(place);
    return this.step(place, { undo: ({ key }) => world.undo(place, key) }, also);
  }

  private async step(
    place: string,
    options: StepOptions<{ place: string; key: string }> = {},
    also?: () => unknown,
    name = this.nameOf(place),
  ): Promise<string> {
    const { task, world, random } = this.given;
    const work = async ({ idempotencyKey: key }: { idempotencyKey: string }) => {
      world.work(place, key);
      // Some steps last long enough to be recorded as begun.
      await sleep(random() < 0.1 ? 30 : random() * 8);
      await also?.();
      return { place, key };
    };
    const result = await task.step(name, work, options);
    world.saw(result.place, result.key);
    return result.place;
  }

  private nameOf(place: string): string {
    if (!this.program.ownNames) return 'work';
    return this.isChanged('renamed', place) ? `${place} renamed` : place;
  }

  private isChanged(kind: Change['kind'], place: string): boolean {
    return this.given.change?.kind === kind && this.given.change.place === place;
  }
}
