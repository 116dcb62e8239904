import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import type { TaskStore } from 'nest-a2a';
import {
  adding,
  append,
  creating,
  headOf,
  T0,
  taskId,
} from '../../libs/a2a/src/testing/store-suite/fixtures.js';
import { releaseDirectory } from '../../scripts/release.mjs';

const WAITING = { state: 'TASK_STATE_INPUT_REQUIRED' } as const;

/** Today's store and the first release's, in a process of its own, on one database. */
export function describeBesideRelease<Options extends object>(
  kind: 'sqlite' | 'postgres',
  newOptions: () => Options | Promise<Options>,
  newStore: (options: Options) => TaskStore,
): void {
  const cleanUps: (() => unknown)[] = [];
  let release: string;
  beforeAll(async () => (release = await releaseDirectory()), 300_000);
  afterEach(() => Promise.all(cleanUps.splice(0).map((cleanUp) => cleanUp())));

  async function openReleased(options: Options): Promise<TaskStore> {
    const child = fork(join(__dirname, '../fixtures/store-process.mjs'), [
      release,
      kind,
      JSON.stringify(options),
    ]);
    cleanUps.push(() => child.kill());
    const call = async (method: string, args: unknown[]) => {
      child.send({ method, args });
      const [{ result, error }] = await once(child, 'message');
      if (error) throw new Error(error);
      return result;
    };
    await call('open', []);
    const methods = ['append', 'heads', 'list', 'overdue', 'remove'];
    return Object.fromEntries(
      methods.map((name) => [name, (...args: unknown[]) => call(name, args)]),
    ) as never;
  }

  async function openToday(options: Options): Promise<TaskStore> {
    const store = newStore(options);
    cleanUps.push(() => store.close());
    await store.open({ onEvicted() {} });
    return store;
  }

  it.each(['before', 'after'])(
    'shares its database with a released store that started %s it',
    async (when) => {
      const options = await newOptions();
      if (when === 'after') await openToday(options);
      const old = await openReleased(options);
      // Its statements are prepared by now, and must survive the new columns.
      await append(old, creating(1));
      await append(old, adding(1, 1, 'before', { updatedAt: T0 }));
      const today = await openToday(options);
      expect(await append(old, creating(2), adding(1, 2, 'after', { updatedAt: T0 }))).toEqual([1, 3]);

      const sleeping = { lease: 'wait:1' };
      await append(today, creating(3, sleeping, { alarmAt: T0 }), creating(4, {}, { alarmAt: T0 }));
      expect(await old.heads([taskId(3)])).toEqual([headOf(3, sleeping)]);
      expect(await old.overdue(['sales'], T0 * 2, 10)).toEqual([]);
      const canceled = { state: 'TASK_STATE_CANCELED', lease: null } as const;
      await append(old, adding(3, 'unfinished', 'canceled', canceled));
      await old.remove([taskId(4)]);
      expect(await today.takeAlarms!(['sales'], T0, T0 + 1, 10)).toEqual([
        headOf(3, { ...canceled, version: 2, alarmAt: T0 }),
      ]);

      // The release asks a new question at the same millisecond, and says nothing of who answers it.
      await append(today, ...[5, 6].map((n) => creating(n, WAITING, { answeredBy: 'caller' })));
      await append(old, adding(5, 1, 'another question', { ...WAITING, updatedAt: T0 }));
      await append(today, adding(5, 2, 'an event'), adding(6, 1, 'an event'));
      expect(await today.list({ states: [WAITING.state], answeredBy: 'app' }, { limit: 10 })).toEqual([
        headOf(5, { ...WAITING, version: 3 }),
      ]);
    },
  );
}
