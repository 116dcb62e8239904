import type { TaskFilter, TaskHead, TaskStore } from '../../tasks/store.js';
import { ACTIVE_STATES, FINAL_STATES, WAITING_STATES } from '../../wire/states.js';
import {
  adding,
  append,
  assertSame,
  assertSameSet,
  creating,
  headOf,
  range,
  T0,
  type StoreTests,
} from './fixtures.js';

const STATES = [...ACTIVE_STATES, ...WAITING_STATES, ...FINAL_STATES];
const SKILLS = [{ id: 'score', version: 1 }, { id: 'score', version: 2 }, { id: 'plan', version: 1 }, null];

/** The lengths of the cycles share no factor, so the fields vary independently. Many times are equal. */
const HEADS = range(240).map((n) =>
  headOf(n, {
    agentId: ['sales', 'crm', 'travel'][n % 3]!,
    contextId: `context-${(n % 7) % 3}`,
    callerId: ['ada', 'ada', 'bob', null, null][n % 5]!,
    skill: SKILLS[(n % 11) % 4]!,
    state: STATES[n % 8]!,
    updatedAt: T0 + ((n * 5) % 13),
    version: 2,
  }),
);

const SINGLE: TaskFilter[] = [
  {},
  { agentId: 'crm' },
  { agentId: 'nobody' },
  { contextId: 'context-1' },
  { callerId: 'ada' },
  { callerId: null },
  { states: FINAL_STATES },
  { states: ['TASK_STATE_INPUT_REQUIRED'] },
  { states: [] },
  { skills: [{ id: 'score' }] },
  { skills: [{ id: 'score', version: 2 }, null] },
  { skills: [] },
  { updatedFrom: T0 + 4 },
  { updatedBefore: T0 + 9 },
];

const FILTERS: TaskFilter[] = [
  ...SINGLE.flatMap((one, n) => SINGLE.slice(n).map((other) => ({ ...one, ...other }))),
  { agentId: 'sales', callerId: 'ada', contextId: 'context-0', states: STATES, updatedFrom: T0 + 1 },
];

function matching(filter: TaskFilter): TaskHead[] {
  return HEADS.filter(
    (head) =>
      (['agentId', 'contextId', 'callerId'] as const).every(
        (key) => !(key in filter) || filter[key] === head[key],
      ) &&
      (filter.states?.includes(head.state) ?? true) &&
      (filter.skills?.some((skill) =>
        skill && head.skill
          ? skill.id === head.skill.id && (skill.version ?? head.skill.version) === head.skill.version
          : skill === head.skill,
      ) ??
        true) &&
      head.updatedAt >= (filter.updatedFrom ?? 0) &&
      head.updatedAt < (filter.updatedBefore ?? Infinity),
  ).sort((a, b) => b.updatedAt - a.updatedAt || (a.id < b.id ? 1 : -1));
}

/** Each task gets its fields by a second write, so that an index that missed the change shows. */
async function fill(store: TaskStore): Promise<void> {
  await append(
    store,
    ...HEADS.map(({ agentId, contextId }, n) => creating(n, { agentId, contextId, callerId: null })),
  );
  await append(
    store,
    ...HEADS.map(({ skill, callerId, state, updatedAt }, n) =>
      adding(n, 1, n, { skill, callerId, state, updatedAt }),
    ),
  );
}

export const LISTING: StoreTests = {
  async 'a listing holds the tasks that match every field, newest first'(store) {
    await fill(store);
    for (const filter of FILTERS) {
      assertSame(
        { filter, heads: await store.list(filter, { limit: 1000 }) },
        { filter, heads: matching(filter) },
      );
    }
  },

  async 'pages neither skip nor repeat tasks that changed at the same time'(store) {
    await fill(store);
    for (const filter of SINGLE) {
      const expected = matching(filter);
      for (let start = 0; start <= expected.length; start += 17) {
        const heads = await store.list(filter, { limit: 17, after: expected[start - 1] });
        assertSame({ filter, start, heads }, { filter, start, heads: expected.slice(start, start + 17) });
      }
    }
  },

  async 'a count is given for each version of each skill that has a match'(store) {
    await fill(store);
    for (const filter of FILTERS) {
      const heads = matching(filter);
      const counts = SKILLS.map((skill) => ({
        skill,
        count: heads.filter((head) => head.skill === skill).length,
      }));
      const expected = counts.filter(({ count }) => count > 0);
      assertSameSet(
        await store.count(filter),
        expected,
        `The counts for ${JSON.stringify(filter)} are wrong.`,
      );
    }
  },

  async 'an empty store lists and counts nothing'(store) {
    assertSame([await store.list({}, { limit: 10 }), await store.count({})], [[], []]);
  },
};
