import fc from 'fast-check';
import { memoryStore } from 'nest-a2a';
import { ADAPTERS } from '../support/app.js';
import { type EchoApp, startEcho } from '../support/echo-agent.js';
import { raw, type RawReply, type RawRequest, sendTo } from '../support/raw-http.js';

// FUZZ_CASES=1000000 npx jest test/protocol/wire-fuzz
const CASES = Number(process.env.FUZZ_CASES ?? 10_000);
const SEED = Number(process.env.FUZZ_SEED ?? 1);
const BATCH = 50;

const hook = {
  id: 'w',
  url: 'https://hooks.test/a',
  token: 't',
  authentication: { scheme: 'Bearer', credentials: 'c' },
};
const legacyHook = { ...hook, authentication: { schemes: ['Bearer'], credentials: 'c' } };
const message = {
  messageId: 'm',
  contextId: 'c',
  extensions: ['e'],
  referenceTaskIds: ['$done'],
  metadata: { skillId: 'echo' },
};
const configuration = { acceptedOutputModes: ['text/plain'], historyLength: 1 };

const SEND = {
  message: {
    ...message,
    role: 'ROLE_USER',
    parts: [
      { text: 'a' },
      { data: { name: 'a' }, metadata: {} },
      { raw: 'aGk=', filename: 'a', mediaType: 'a/b' },
      { url: 'data:,a' },
    ],
  },
  configuration: { ...configuration, returnImmediately: false },
  metadata: {},
};
const GREET = {
  message: {
    ...message,
    role: 'ROLE_USER',
    parts: [{ data: { name: 'a' } }],
    metadata: { skillId: 'greet', skillVersion: 1 },
  },
};
const LEGACY_SEND = {
  message: {
    ...message,
    role: 'user',
    parts: [
      { kind: 'data', data: { value: 1 }, metadata: { data_part_compat: true, mimeType: 'a/b' } },
      { kind: 'file', file: { bytes: 'aGk=', name: 'a', mimeType: 'a/b' } },
    ],
  },
  configuration: { ...configuration, blocking: true },
};
const PROTO_SEND = {
  message: {
    ...message,
    role: 'ROLE_USER',
    content: [{ data: { data: {} } }, { file: { fileWithUri: 'gs://b/a' } }],
  },
  configuration: { ...configuration, blocking: true },
};
const LIST = {
  contextId: 'c',
  status: 'TASK_STATE_COMPLETED',
  pageSize: 2,
  pageToken: '',
  historyLength: 1,
  statusTimestampAfter: '2020-01-31T09:30:00Z',
  includeArtifacts: true,
};

/** Valid requests, which the fuzzer damages: a JSON-RPC method or an HTTP+JSON route, and its params. */
const SEEDS: [string, object][] = [
  ['SendMessage', SEND],
  ['SendMessage', GREET],
  ['SendStreamingMessage', SEND],
  ['GetTask', { id: '$done', historyLength: 1 }],
  ['ListTasks', LIST],
  ['CancelTask', { id: '$done' }],
  ['SubscribeToTask', { id: '$done' }],
  ['CreateTaskPushNotificationConfig', { taskId: '$open', ...hook }],
  ['GetTaskPushNotificationConfig', { taskId: '$open', id: 'w' }],
  ['ListTaskPushNotificationConfigs', { taskId: '$open', pageSize: 1, pageToken: '' }],
  ['DeleteTaskPushNotificationConfig', { taskId: '$open', id: 'w' }],
  ['GetExtendedAgentCard', {}],
  ['message/send', LEGACY_SEND],
  ['message/stream', LEGACY_SEND],
  ['tasks/pushNotificationConfig/set', { taskId: '$open', pushNotificationConfig: legacyHook }],
  ['tasks/pushNotificationConfig/get', { id: '$open', pushNotificationConfigId: 'w' }],
  ['POST /message:send', SEND],
  ['POST /message:stream', GREET],
  ['POST /v1/message:send', PROTO_SEND],
  ['POST /v1/message:stream', PROTO_SEND],
  ['POST /v1/tasks/$open/pushNotificationConfigs', { pushNotificationConfig: legacyHook }],
  ['POST /tasks/$done:cancel', {}],
  ['GET /tasks', LIST],
  ['GET /v1/tasks/$done', { historyLength: 1 }],
];

const KEYS = [
  '__proto__',
  'constructor',
  'prototype',
  'toString',
  'toJSON',
  'text',
  'data',
  'raw',
  'url',
  'file',
  'kind',
  'type',
  'dataUri',
  'content',
  'taskId',
  'task_id',
  'config',
  'length',
];
const ODD = [
  '',
  ' ',
  '\u0000',
  '\ud800',
  '\r\n',
  '__proto__',
  'data:',
  'data:;base64,%',
  '====',
  '-1',
  'a'.repeat(600),
  '$done',
  'text',
  'file',
  'application/vnd.echo.greet.input.v9+json',
  null,
  true,
  0,
  -1,
  0.5,
  2 ** 53,
  1e308,
  [],
  [null],
  {},
  { polluted: true },
  { prototype: { polluted: true } },
  JSON.parse('{"__proto__":{"polluted":true},"toString":1}'),
  JSON.parse('['.repeat(120) + ']'.repeat(120)),
];

const value = fc.oneof(
  { weight: 3, arbitrary: fc.constantFrom(...ODD) },
  fc.jsonValue({ maxDepth: 2 }),
  fc.string({ unit: 'binary' }),
);
const rarely = <T>(arbitrary: fc.Arbitrary<T>) =>
  fc.oneof({ weight: 9, arbitrary: fc.constant(undefined) }, arbitrary);
const fuzzCase = fc.record({
  seed: fc.constantFrom(...SEEDS),
  edits: fc.array(
    fc.record({
      at: fc.nat(),
      how: fc.constantFrom('replace', 'replace', 'remove', 'add'),
      key: fc.constantFrom(...KEYS),
      value,
    }),
    { minLength: 1, maxLength: 3 },
  ),
  byte: rarely(fc.record({ at: fc.nat(), to: fc.nat(255), cut: fc.boolean() })),
  version: rarely(fc.constantFrom('1.0', '0.3', '', ',', '1', '9.9', '1.0, 0.3')),
  type: rarely(
    fc.constantFrom(
      'application/a2a+json',
      'text/plain',
      ';',
      'application/json; charset=utf-16',
      'multipart/form-data',
    ),
  ),
});
type FuzzCase = typeof fuzzCase extends fc.Arbitrary<infer T> ? T : never;

function slots(node: any, depth = 0): [any, string][] {
  if (typeof node !== 'object' || node === null || depth > 8) return [];
  return Object.keys(node).flatMap((key): [any, string][] => [[node, key], ...slots(node[key], depth + 1)]);
}

function damage(valid: object, edits: FuzzCase['edits']): unknown {
  const root = JSON.parse(JSON.stringify({ json: valid }));
  for (const { at, how, key, value } of edits) {
    const all = slots(root);
    const [owner, name] = all[at % all.length] ?? [root, 'json'];
    const property = {
      value: JSON.parse(JSON.stringify(value)),
      enumerable: true,
      configurable: true,
      writable: true,
    };
    if (how === 'remove') delete owner[name];
    else Object.defineProperty(owner, how === 'add' && !Array.isArray(owner) ? key : name, property);
  }
  return root.json ?? null;
}

function build(
  { seed: [target, params], edits, byte, version, type }: FuzzCase,
  ids: Record<string, string>,
): RawRequest & { path: string } {
  const fill = (text: string) => text.replace(/\$(open|done)/g, (_, name) => ids[name] ?? '');
  const [method, path = ''] = target.includes(' ') ? fill(target).split(' ') : ['POST'];
  const json = damage(path ? params : { jsonrpc: '2.0', id: 1, method: target, params }, edits);
  const headers = { 'a2a-version': version, 'content-type': type ?? 'application/json' };
  if (method === 'GET') {
    const query = Object.entries(json ?? {}).map(([key, item]) => [
      key,
      typeof item === 'string' ? item : JSON.stringify(item),
    ]);
    return { method, path: `${path}?${new URLSearchParams(query.slice(0, 20)).toString()}`, headers };
  }
  let body = Buffer.from(fill(JSON.stringify(json)));
  if (byte?.cut) body = body.subarray(0, byte.at % body.length);
  else if (byte) body[byte.at % body.length] = byte.to;
  return { method, path, headers, body };
}

/** `'ok'`, or the error's reason, if the reply is in the binding's own form. */
function outcome(path: string, { status, json, events }: RawReply): string | undefined {
  const bodies = json === undefined ? events : [json];
  if (
    bodies.length === 0 ||
    (!path && bodies.some((body) => body.jsonrpc !== '2.0' || body.id === undefined))
  )
    return undefined;
  const last = bodies.at(-1);
  const error = last.error ?? (last.code === undefined ? undefined : last);
  if (!error) return status === 200 && (path || 'result' in last) ? 'ok' : undefined;
  const wellFormed = typeof error.message === 'string' && typeof error.code === 'number' && status < 500;
  return wellFormed ? (error.details ?? error.data)?.[0]?.reason : undefined;
}

describe.each(ADAPTERS.map((adapter, index) => [adapter, index] as const))(
  'damaged requests on %s',
  (adapter, index) => {
    const logged: unknown[] = [];
    const ids: Record<string, string> = {};
    let echo: EchoApp;

    beforeAll(async () => {
      echo = await startEcho(adapter, {
        options: {
          store: memoryStore({ maxTasks: 500 }),
          identify: () => ({ id: 'ann' }),
          deduplicate: 'never',
          limits: { openTasks: 1e9 },
        },
        appOptions: {
          logger: {
            log: () => undefined,
            warn: () => undefined,
            error: (line: unknown) => logged.push(line),
          },
        },
      });
    });
    afterAll(() => echo.app.close());

    it(
      "each get the binding's own JSON, never a server error, and pollute no prototype",
      async () => {
        const prototypes = () =>
          [Object, Array, String, Function].map(({ prototype }) => Object.getOwnPropertyNames(prototype));
        const before = prototypes();
        const outcomes: Record<string, number> = {};
        for (let batch = 0; batch * BATCH < CASES / ADAPTERS.length; batch++) {
          for (const [name, skill] of [
            ['open', 'ask'],
            ['done', 'echo'],
          ] as const) {
            ids[name] = (await raw(`${echo.url}/message:send`, { body: sendTo(skill) })).json.task.id;
          }
          const cases = fc.sample(fuzzCase, { seed: SEED * 1_000_003 + batch * 2 + index, numRuns: BATCH });
          await Promise.all(
            cases.map(async (drawn) => {
              const { path, ...request } = build(drawn, ids);
              const reply = await raw(echo.url + path, request);
              const found = outcome(path, reply);
              if (!found || found === 'INTERNAL_ERROR') {
                throw new Error(
                  `${path} ${String(request.body)} got ${reply.status} ${reply.text}\n${logged.join('\n')}`,
                );
              }
              outcomes[found] = (outcomes[found] ?? 0) + 1;
            }),
          );
        }
        expect(prototypes()).toEqual(before);
        expect(logged).toEqual([]);
        // The damage must be light enough for many cases to get past the readers.
        for (const reached of ['ok', 'INVALID_PARAMS']) expect(outcomes[reached]).toBeGreaterThan(CASES / 20);
      },
      60_000 + CASES * 10,
    );
  },
);
