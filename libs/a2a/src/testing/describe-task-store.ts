import type { TaskStore } from '../tasks/store.js';
import { ALARMS } from './store-suite/alarms.js';
import { APPENDING } from './store-suite/appending.js';
import { FINDING } from './store-suite/finding.js';
import type { StoreTests } from './store-suite/fixtures.js';
import { LEASES } from './store-suite/leases.js';
import { LISTING } from './store-suite/listing.js';
import { READING } from './store-suite/reading.js';
import { WEBHOOKS } from './store-suite/webhooks.js';

/** The two functions of a test runner that `describeTaskStore` uses. */
export interface TestRunner {
  describe: (name: string, body: () => void) => unknown;
  it: (name: string, test: () => Promise<void>, timeoutMs: number) => unknown;
}

const TOPICS: Record<string, StoreTests> = {
  appending: APPENDING,
  reading: READING,
  listing: LISTING,
  leases: LEASES,
  webhooks: WEBHOOKS,
  alarms: ALARMS,
  'finding by owner, assignee and text': FINDING,
};

/**
 * Declares the tests that every `TaskStore` passes. `factory` gives an empty store for each test, which
 * the suite opens and closes. Where the runner has no globals, as in Vitest, pass `{ describe, it }`.
 */
export function describeTaskStore(factory: () => TaskStore | Promise<TaskStore>, runner?: TestRunner): void {
  const { describe, it } = runner ?? (globalThis as Partial<TestRunner>);
  if (!describe || !it) {
    throw new Error(
      'describeTaskStore found no global describe and it. Pass them: describeTaskStore(factory, { describe, it }).',
    );
  }

  async function withStore(test: StoreTests[string]): Promise<void> {
    const store = await factory();
    await store.open({ onEvicted() {} });
    try {
      await test(store);
    } finally {
      await store.close();
    }
  }

  for (const [topic, tests] of Object.entries(TOPICS)) {
    describe(`TaskStore: ${topic}`, () => {
      for (const [name, test] of Object.entries(tests)) it(name, () => withStore(test), 60_000);
    });
  }
}
