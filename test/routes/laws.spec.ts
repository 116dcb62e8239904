import fc from 'fast-check';
import { firstDataPart, type Message, type Route, type Task } from 'nest-a2a';
import { ADAPTERS, sendParams, startApp, type TestApp } from '../support/app.js';
import { calls, configureShop, ShopModule } from '../support/shop-api.js';

// The skill refuses whatever the route refuses. For what both accept, the handler gets the same arguments and the
// caller the same JSON. The skill may be stricter only about JSON types.

type Fields = Record<string, any>;

interface Case {
  skillId: string;
  method: string;
  /** The path, and the fields that go into the query and the body. */
  request: (input: Fields) => [path: string, query: Fields, body?: unknown];
  /** Each has the right JSON type, though not every one is valid. */
  fields: Record<string, fc.Arbitrary<unknown>>;
  inPath: string[];
  /** Input that Ana may send, and that is asked about. */
  wrong?: Fields;
}

const mostly = <T>(usual: fc.Arbitrary<T>, ...odd: T[]) =>
  fc.oneof({ weight: 6, arbitrary: usual }, { weight: 1, arbitrary: fc.constantFrom(...odd) });
const rarely = (value: unknown) => mostly<unknown>(fc.constant(undefined), undefined, value);
const maybe = (values: fc.Arbitrary<unknown>) => fc.option(values, { nil: undefined, freq: 3 });
const words = fc.oneof(
  fc.string({ unit: 'grapheme', minLength: 1, maxLength: 6 }),
  fc.constantFrom('a b', 'a/b', '50%', 'a&b=c', 'x?y#z', 'a+b'),
);
const id = mostly<unknown>(fc.integer({ min: 1, max: 99 }), 1.5, -3);
const shop = fc.tuple(fc.constantFrom('a', 'b'), words).map((parts) => parts.join(''));
const line = fc.record({ sku: words, quantity: fc.integer({ min: 0, max: 9 }) });
const e = encodeURIComponent;

const CASES: Case[] = [
  {
    skillId: 'list',
    method: 'GET',
    request: (query) => ['v1/orders', query],
    fields: {
      status: maybe(mostly(fc.constantFrom('open', 'paid'), 'lost', '')),
      limit: maybe(fc.integer({ min: 0, max: 60 })),
      tags: maybe(fc.array(words, { maxLength: 3 })),
      owner: maybe(fc.constantFrom('ana', 'ben')),
      staus: rarely('open'),
    },
    inPath: [],
    wrong: { limit: 51 },
  },
  {
    skillId: 'show',
    method: 'GET',
    request: ({ id, ...query }) => [`v2/orders/${e(id)}`, query],
    fields: {
      id,
      full: maybe(fc.boolean()),
      speed: maybe(mostly(fc.constantFrom('slow', 'fast'), 'warp')),
      more: rarely('x'),
    },
    inPath: ['id'],
    wrong: { id: 1, speed: 'warp' },
  },
  {
    skillId: 'refund',
    method: 'POST',
    request: ({ id, ...body }) => [`v1/orders/${e(id)}/refund`, {}, body],
    fields: {
      id,
      reason: mostly<unknown>(words, '', undefined),
      amountCents: maybe(mostly<unknown>(fc.integer({ min: 0, max: 12_000 }), 999_999, 0.5, null)),
      amount_cents: rarely(500),
    },
    inPath: ['id'],
    wrong: { id: 1 },
  },
  {
    skillId: 'lines',
    method: 'PUT',
    request: ({ id, body, ...query }) => [`v1/orders/${e(id)}/lines`, query, body],
    fields: { id, body: mostly<unknown>(fc.array(line, { maxLength: 2 }), undefined) },
    inPath: ['id'],
    wrong: { id: 1, body: [{}] },
  },
  {
    skillId: 'note',
    method: 'PATCH',
    request: ({ notify, ...body }) => [`v1/orders/${e(body.id)}`, { notify }, body],
    fields: { id, note: maybe(words), notify: maybe(words) },
    inPath: ['id'],
    wrong: { id: 1, note: 5 },
  },
  {
    skillId: 'coupon',
    method: 'POST',
    request: ({ shop, ...body }) => [`v1/shops/${e(shop)}/coupons`, {}, body],
    fields: { shop, code: mostly<unknown>(words, undefined), line: maybe(line) },
    inPath: ['shop'],
    wrong: { shop: 'a' },
  },
  {
    skillId: 'end',
    method: 'DELETE',
    request: ({ shop, code, ...query }) => [`v1/shops/${e(shop)}/coupons/${e(code)}`, query],
    fields: {
      shop,
      code: mostly(
        words.map((word) => `c${word}`),
        'c'.repeat(101),
      ),
    },
    inPath: ['shop', 'code'],
  },
];

const OUTCOMES: Record<string, string> = {
  TASK_STATE_COMPLETED: 'completed',
  TASK_STATE_INPUT_REQUIRED: 'asked',
};
/** 200 is the status of JSON-RPC's "invalid params". */
const REFUSED = ['asked', 200, 401, 403];

const JUNK = fc.constantFrom<unknown>('abc', '7', 7, true, [1], ['x', 'y'], null);

const trials = fc.constantFrom(...CASES).chain((route) =>
  fc.record({
    skillId: fc.constant(route.skillId),
    user: mostly<string | undefined>(fc.constantFrom('ana', 'ben'), undefined),
    way: fc.constantFrom('data', 'data', 'correction', 'router'),
    typed: fc.record(route.fields),
    junk: fc.tuple(fc.constantFrom(...Object.keys(route.fields)), JUNK),
    isMistyped: fc.constantFrom(false, false, false, true),
  }),
);

/** Reads what only a model could: the text is the choice, in base64. */
class Reader {
  route({ parts }: Message): Route {
    return JSON.parse(Buffer.from(parts[0]!.text!, 'base64').toString());
  }
}

describe.each(ADAPTERS)('on %s', (adapter) => {
  let app: TestApp;

  beforeAll(async () => {
    app = await startApp({
      adapter,
      imports: [ShopModule],
      agent: { router: Reader },
      configure: configureShop,
    });
  });
  afterAll(() => app.close());

  async function overRest({ method, request }: Case, input: Fields, headers: Record<string, string>) {
    const [path, query, body] = request(input);
    const pairs = Object.entries(query).flatMap(([name, value]) =>
      [value ?? []].flat().map((item) => [name, String(item)] as [string, string]),
    );
    const response = await fetch(`${app.origin}/api/${path}?${new URLSearchParams(pairs)}`, {
      method,
      headers: body === undefined ? headers : { ...headers, 'content-type': 'application/json' },
      body: JSON.stringify(body),
    });
    const text = await response.text();
    return {
      status: response.status,
      json: response.ok && text ? JSON.parse(text) : undefined,
      calls: calls.splice(0),
    };
  }

  async function overA2a(
    { skillId, wrong }: Case,
    data: Fields,
    headers: Record<string, string>,
    way: string,
  ) {
    let params = sendParams([{ data }], { skillId });
    if (way === 'router')
      params = sendParams(Buffer.from(JSON.stringify({ skillId, data })).toString('base64'));
    if (way === 'correction' && wrong && headers['x-user'] === 'ana') {
      const asked = await app.send([{ data: wrong }], { skillId, headers });
      params = sendParams([{ data }], { taskId: asked.id });
    }
    const { status, result } = await app.rpc('SendMessage', params, headers);
    const task = result?.task as Task | undefined;
    const json = firstDataPart(task?.artifacts?.[0]?.parts ?? []);
    return { status, state: task?.status.state, json, calls: calls.splice(0) };
  }

  it('gives what REST gives, for any input from anyone', async () => {
    const seen = new Set<string>();
    const property = fc.asyncProperty(trials, async ({ skillId, user, way, typed, junk, isMistyped }) => {
      const route = CASES.find((one) => one.skillId === skillId)!;
      const mistake = isMistyped ? junk : undefined;
      const input = JSON.parse(JSON.stringify({ ...typed, ...(mistake && { [mistake[0]]: mistake[1] }) }));
      const headers: Record<string, string> = user ? { 'x-user': user } : {};
      const hasUrl = route.inPath.every((name) => typeof input[name] !== 'object');
      const rest = await overRest(route, input, headers);
      const skill = await overA2a(route, input, headers, way);

      const outcome = skill.state ? OUTCOMES[skill.state] : skill.status;
      const isGuarded = hasUrl && [401, 403].includes(rest.status) && input.code?.length !== 101;
      let allowed: unknown[] = REFUSED;
      if (rest.status < 300) allowed = mistake ? ['completed', ...REFUSED] : ['completed'];
      else if (isGuarded) allowed = [rest.status];
      else if (rest.status === 400 && !mistake) allowed = ['asked'];

      expect(allowed).toContain(outcome);
      expect([skill.calls, skill.json]).toEqual(
        outcome === 'completed' ? [rest.calls, rest.json] : [[], undefined],
      );
      if (outcome !== 200) seen.add(`${way} ${outcome}`);
      if (outcome === 'completed') seen.add(`${skillId} completed`);
    });
    await fc.assert(property, { seed: 15, numRuns: 300 });

    const outcomes = ['data', 'correction', 'router'].flatMap((way) =>
      ['completed', 'asked', 401, 403].map((end) => `${way} ${end}`),
    );
    expect([...seen].sort()).toEqual(
      [...outcomes, ...CASES.map(({ skillId }) => `${skillId} completed`)].sort(),
    );
  }, 180_000);
});
