import fc from 'fast-check';
import { firstDataPart, type Message, type Part, type Route } from 'nest-a2a';
import { ADAPTERS, sendParams } from '../support/app.js';
import {
  EVERY_BINDING,
  startOnEveryBinding,
  type Called,
  type EveryBinding,
} from '../support/every-binding.js';
import { calls, PROTECTIONS, shop as shopApp } from '../support/shop-api.js';

const ANYTHING = expect.anything();

// The skill refuses whatever the route refuses, wherever the app has put its protection and however the call comes.
// For what both accept, the handler gets the same arguments and the caller the same JSON. The skill may be stricter
// only where input does not fit the published schema.

type Fields = Record<string, any>;

interface Case {
  skillId: string;
  method: string;
  /** The path, the fields that go into the query and the body, and any more headers. */
  request: (input: Fields) => [path: string, query: Fields, body?: unknown, headers?: Fields];
  /** Each has the right JSON type, though not every one is valid. */
  fields: Record<string, fc.Arbitrary<unknown>>;
  /** Whether REST may take this input, though the schema does not. */
  isOffSchema?: (input: Fields) => boolean;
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
      tags: maybe(mostly(fc.array(words, { minLength: 2, maxLength: 3 }), [])),
      owner: maybe(fc.constantFrom('ana', 'ben')),
      staus: rarely('open'),
    },
    isOffSchema: ({ tags }) => tags?.length === 0,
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
    isOffSchema: ({ reason }) => [...(reason ?? '')].length < 2,
    wrong: { id: 1 },
  },
  {
    skillId: 'lines',
    method: 'PUT',
    request: ({ id, body, ...query }) => [`v1/orders/${e(id)}/lines`, query, body],
    fields: { id, body: mostly<unknown>(fc.array(line, { maxLength: 2 }), undefined) },
    wrong: { id: 1, body: [{}] },
  },
  {
    skillId: 'note',
    method: 'PATCH',
    request: ({ id, notify, body_id, note }) => [`v1/orders/${e(id)}`, { notify }, { id: body_id, note }],
    fields: { id, body_id: maybe(id), note: maybe(words), notify: maybe(words) },
    wrong: { id: 1, note: 5 },
  },
  {
    skillId: 'coupon',
    method: 'POST',
    request: ({ shop, ...body }) => [`v1/shops/${e(shop)}/coupons`, {}, body],
    fields: { shop, code: mostly<unknown>(words, undefined), line: maybe(line) },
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
    isOffSchema: ({ code }) => code?.length > 100,
  },
  {
    skillId: 'join',
    method: 'POST',
    request: ({ id, body_id }) => [`v1/teams/${e(id)}/members`, {}, { id: body_id }],
    fields: { id, body_id: mostly(id, undefined) },
  },
  {
    skillId: 'disband',
    method: 'DELETE',
    request: ({ ids, tags, 'If-Match': version }) => [
      `v1/teams/many/${e([ids].flat().join())}`,
      { tags: tags == null ? undefined : [tags].flat().join() },
      undefined,
      version == null ? {} : { 'if-match': version },
    ],
    fields: {
      ids: mostly(fc.array(fc.integer({ min: 1, max: 99 }), { minLength: 1, maxLength: 3 }), []),
      tags: maybe(
        mostly(fc.array(fc.constantFrom('a', 'b c', 'd&e'), { minLength: 1, maxLength: 2 }), ['a,b']),
      ),
      'If-Match': fc.constantFrom('"1"', 'W/"2"'),
    },
    isOffSchema: ({ ids, tags }) => ids?.length === 0 || tags?.[0] === 'a,b',
  },
  {
    skillId: 'logo',
    method: 'PUT',
    request: ({ id, ...body }) => [`v1/teams/${e(id)}/logo`, {}, body],
    fields: { id, caption: maybe(words) },
  },
];

const JUNK = fc.constantFrom<unknown>('abc', '7', 7, true, [1, 2], ['x', 'y'], null);

const trials = fc.constantFrom(...CASES).chain((route) =>
  fc.record({
    skillId: fc.constant(route.skillId),
    user: mostly<string | undefined>(fc.constantFrom('ana', 'ana', 'ben'), undefined),
    way: fc.constantFrom(...EVERY_BINDING, 'correction', 'router'),
    typed: fc.record(route.fields),
    junk: fc.tuple(fc.constantFrom(...Object.keys(route.fields)), JUNK),
    isMistyped: fc.constantFrom(false, false, false, false, true),
    bytes: fc.uint8Array({ minLength: 1, maxLength: 40 }),
  }),
);

/** Reads what only a model could: the text is the choice, in base64. */
class Reader {
  route({ parts }: Message): Route {
    return JSON.parse(Buffer.from(parts[0]!.text!, 'base64').toString());
  }
}

describe.each(ADAPTERS)('on %s', (adapter) => {
  const protections = Object.entries(PROTECTIONS).filter(([, one]) => (one.only ?? adapter) === adapter);
  const seen = new Set<string>();
  let app: EveryBinding;

  async function overRest(
    { method, request }: Case,
    input: Fields,
    user: Fields,
    file: Uint8Array | undefined,
  ) {
    const [path, query, json, more] = request(input);
    const pairsOf = (fields: Fields) =>
      Object.entries(fields).flatMap(([name, value]) =>
        [value ?? []].flat().map((item) => [name, String(item)] as [string, string]),
      );
    const form = new FormData();
    for (const [name, text] of file ? pairsOf(json as Fields) : []) form.append(name, text);
    if (file)
      form.append(
        adapter === 'fastify' ? 'file' : 'logo',
        new File([file as any], 'a "logo".png', { type: 'image/png' }),
      );
    const response = await fetch(`${app.origin}/api/${path}?${new URLSearchParams(pairsOf(query))}`, {
      method,
      headers: {
        ...user,
        ...more,
        ...(json !== undefined && !file && { 'content-type': 'application/json' }),
      },
      body: file ? form : JSON.stringify(json),
    });
    const text = await response.text();
    return {
      status: response.status,
      json: response.ok && text ? JSON.parse(text) : undefined,
      calls: calls.splice(0),
    };
  }

  /** Over JSON-RPC, by a way that takes more than one message. */
  async function inTurns(
    { skillId, wrong }: Case,
    data: Fields,
    headers: Fields,
    way: string,
    files: Part[],
  ): Promise<Called> {
    const send = (params: object) => app.rpc('SendMessage', params, headers).catch(() => undefined);
    let reply;
    if (way === 'router') {
      reply = await send(
        sendParams([{ text: Buffer.from(JSON.stringify({ skillId, data })).toString('base64') }, ...files]),
      );
      const { id, status } = reply?.result?.task ?? {};
      if (status?.message?.parts[0].text.includes('Answer "yes"'))
        reply = await send(sendParams('yes', { taskId: id }));
    } else {
      const asked =
        wrong && headers['x-user'] === 'ana' && (await app.send([{ data: wrong }], { skillId, headers }));
      reply = await send(sendParams([{ data }, ...files], asked ? { taskId: asked.id } : { skillId }));
    }
    const task = reply.result?.task;
    if (!task) return { outcome: reply.status === 200 ? 'invalid' : reply.status };
    const outcome = { TASK_STATE_COMPLETED: 'completed', TASK_STATE_INPUT_REQUIRED: 'invalid' }[
      task.status.state as string
    ];
    return { outcome: outcome ?? 'failed', json: firstDataPart(task.artifacts?.[0]?.parts ?? []) };
  }

  it.each(protections.map(([name, protection], index) => [name, protection, index] as const))(
    'gives what REST gives, for any input from anyone, behind %s',
    async (name, protection, seed) => {
      app = await startOnEveryBinding({ ...shopApp(adapter, protection), agent: { router: Reader } });
      const property = fc.asyncProperty(
        trials,
        async ({ skillId, user, way, typed, junk, isMistyped, bytes }) => {
          const route = CASES.find((one) => one.skillId === skillId)!;
          const input = JSON.parse(JSON.stringify({ ...typed, ...(isMistyped && { [junk[0]]: junk[1] }) }));
          const headers: Record<string, string> = user ? { 'x-user': user } : {};
          const file = skillId === 'logo' && way !== 'MCP' ? bytes : undefined;
          const files = file
            ? [
                {
                  raw: Buffer.from(file).toString('base64'),
                  filename: 'a "logo".png',
                  mediaType: 'image/png',
                },
              ]
            : [];
          const rest = await overRest(route, input, headers, file);
          const { outcome, json } = await (way === 'router' || way === 'correction'
            ? inTurns(route, input, headers, way, files)
            : app.call(way, skillId, input, headers, files));
          const skillCalls = calls.splice(0);

          const isOdd = isMistyped || route.isOffSchema?.(input);
          const refusals = ['invalid', 401, 403];
          let allowed: unknown[] = refusals;
          if (rest.status < 300) allowed = isOdd ? ['completed', ...refusals] : ['completed'];
          else if ([401, 403].includes(rest.status) && !isOdd) allowed = [rest.status];
          else if (rest.status === 400 && !isOdd) allowed = ['invalid'];

          expect(allowed).toContain(outcome);
          const isWrapped = way === 'MCP' && Array.isArray(rest.json);
          const asRest = [rest.calls, isWrapped ? { result: rest.json } : rest.json];
          // One item is a list for the skill, and a string over REST.
          const isOneItem =
            isMistyped && skillId === 'list' && ['string', 'number', 'boolean'].includes(typeof input.tags);
          const expected = isOneItem ? [[ANYTHING], ANYTHING] : asRest;
          expect([skillCalls, json]).toEqual(outcome === 'completed' ? expected : [[], undefined]);
          seen.add(`${way} ${outcome}`).add(`${name} ${outcome}`).add(`${skillId} ${outcome}`);
        },
      );
      await fc
        .assert(property, { seed, numRuns: 50, endOnFailure: true, timeout: 10_000 })
        .finally(() => app.close());
    },
  );

  it('has met every outcome in every way, and completed every route', () => {
    const ways = [...EVERY_BINDING, 'correction', 'router'];
    expect([...seen]).toEqual(
      expect.arrayContaining([
        ...ways.flatMap((way) => ['completed', 'invalid', 401, 403].map((outcome) => `${way} ${outcome}`)),
        ...protections.flatMap(([name]) => [`${name} completed`, `${name} 401`]),
        ...CASES.map(({ skillId }) => `${skillId} completed`),
      ]),
    );
  });
});
