import assert from 'node:assert/strict';
import type { AnsweredBy } from '../../tasks/store.js';
import { adding, append, creating, taskId, type StoreTests } from './fixtures.js';

const WAITING = { state: 'TASK_STATE_INPUT_REQUIRED' } as const;

/** A store may ignore `answeredBy`, but must not be wrong about it. */
export const ANSWERERS: StoreTests = {
  async 'a task is never hidden from whoever may have to answer it'(store) {
    await append(
      store,
      ...[1, 2, 3, 4].map((n) => creating(n, WAITING, { answeredBy: n < 3 ? 'app' : 'caller' })),
      creating(5, WAITING),
      adding(2, 1, 'no new question'),
      { ...adding(3, 1, 'a new question', WAITING), answeredBy: 'app' },
      adding(4, 1, 'a new question, for nobody known', WAITING),
    );
    const truths: (AnsweredBy | undefined)[] = ['app', 'app', 'app', undefined, undefined];
    const listed = await store.list({ answeredBy: 'app' }, { limit: 10 });
    for (const [index, truth] of truths.entries()) {
      const head = listed.find(({ id }) => id === taskId(index + 1));
      assert.ok(head, `Task ${index + 1} was left out.`);
      if (head.answeredBy !== undefined) assert.equal(head.answeredBy, truth);
    }
  },
};
