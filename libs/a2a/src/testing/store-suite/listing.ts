import type { TaskFilter, TaskHead, TaskStore } from '../../tasks/store.js';
import { FINAL_STATES, STATES } from '../../wire/states.js';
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

const SKILLS = [{ id: 'score', version: 1 }, { id: 'score', version: 2 }, { id: 'plan', version: 1 }, null];

/** The lengths of the cycles share no factor, so the fields vary independently. Many times are equal. */
const HEADS = range(240).map((n) =>
  headOf(n, {
    agentId: ['sales', 'crm', 'travel'][n % 3]!,
    contextId: `context-${(n % 7) % 3}`,
    callerId: ['ada', 'ada', 'bob', null, null][n % 5]!,
    tenant: ['acme', 'zeta', null][(n % 17) % 3]!,
    answeredBy: (['app', 'caller', null] as const)[(n % 19) % 3]!,
    attention: (['stuck', 'failed', 'undo', null] as const)[(n % 23) % 4]!,
    skill: SKILLS[(n % 11) % 4]!,
    state: STATES[n % 8]!,
    updatedAt: T0 + ((n * 5) % 13),
    version: 2,
  }),
);

const assigneesOf = ({ id }: TaskHead): string[] =>
  [[], ['ann'], ['ann', 'finance'], ['finance', 'ben']][(Number(id.slice(-3)) % 29) % 4]!;
const summaryOf = ({ id }: TaskHead): string => `Order ${Number(id.slice(-3))}`;

const SINGLE: TaskFilter[] = [
  {},
  { agentId: 'crm' },
  { agentId: 'nobody' },
  { contextId: 'context-1' },
  { callerId: 'ada' },
  { callerId: null },
  { tenant: 'acme' },
  { tenant: null },
  { answeredBy: 'app' },
  { attention: ['stuck', 'undo', 'stuck'] },
  { attention: [] },
  { assignees: ['ann', 'finance', 'ann'] },
  { assignees: [] },
  { text: 'ORDER 1' },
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
  { agentId: 'sales', callerId: 'ada', tenant: 'acme', states: FINAL_STATES, skills: [{ id: 'score' }] },
];

function matching(filter: TaskFilter): TaskHead[] {
  return HEADS.filter(
    (head) =>
      (['agentId', 'contextId', 'callerId', 'tenant', 'answeredBy'] as const).every(
        (key) => !(key in filter) || filter[key] === head[key],
      ) &&
      (filter.attention?.some((kind) => kind === head.attention) ?? true) &&
      (filter.assignees?.some((one) => assigneesOf(head).includes(one)) ?? true) &&
      summaryOf(head)
        .toUpperCase()
        .includes(filter.text ?? '') &&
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
    ...HEADS.map((head, n) => {
      const { id: _id, agentId: _agent, contextId: _context, version: _version, ...change } = head;
      return adding(n, 1, n, { ...change, assignees: assigneesOf(head), summary: summaryOf(head) });
    }),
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

  async 'pages in either order neither skip nor repeat tasks that changed at the same time'(store) {
    await fill(store);
    for (const [filter, oldestFirst] of SINGLE.flatMap((one) => [
      [one, false] as const,
      [one, true] as const,
    ])) {
      const expected = oldestFirst ? matching(filter).reverse() : matching(filter);
      for (let start = 0; start <= expected.length; start += 17) {
        const heads = await store.list(filter, { limit: 17, after: expected[start - 1], oldestFirst });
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
