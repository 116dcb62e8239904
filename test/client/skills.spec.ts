import { createHash } from 'node:crypto';
import { Controller } from '@nestjs/common';
import { AgentSkill, CurrentTask, DataPart, Emits, TaskContext } from 'nest-a2a';
import { type AgentClient, connectAgent, defineSkill, fromJsonSchema } from 'nest-a2a/client';
import { z } from 'zod';
import { MEDIA_TYPE_SCHEMAS } from '../../libs/a2a/src/wire/extensions/media-type-schemas.js';
import { startApp } from '../support/app.js';
import { loopbackServer, type LoopbackServer } from '../support/loopback-server.js';
import { gate } from '../support/skill-app.js';

let slow = gate();

@Controller()
class Ferry {
  @AgentSkill({ id: 'fare', description: 'Prices a crossing.' })
  @Emits('data', z.object({ euros: z.number() }))
  fare(@DataPart(z.object({ adults: z.number() })) { adults }: { adults: number }) {
    return { euros: adults * 9 };
  }

  @AgentSkill({ id: 'fare', version: 2, description: 'Prices a crossing.' })
  @Emits('data', z.object({ cents: z.number() }))
  fareInCents(@DataPart(z.object({ people: z.number() })) { people }: { people: number }) {
    return { cents: people * 900 };
  }

  @AgentSkill({ description: 'Books a seat.' })
  async book(@CurrentTask() task: TaskContext) {
    await slow;
    const { deck } = await task.ask('Which deck?', z.object({ deck: z.number() }));
    return `Deck ${deck}.`;
  }
}

let agent: Awaited<ReturnType<typeof startApp>>;
let connected: AgentClient;
beforeAll(async () => {
  agent = await startApp({ controllers: [Ferry] });
  connected = connectAgent({ url: agent.url });
});
afterAll(() => agent.app.close());

function startBooking(): Promise<string> {
  slow = gate();
  return new Promise((resolve) => {
    const stream = connected.stream('One seat', { skillId: 'book' }).subscribe(({ task }) => {
      stream.unsubscribe();
      resolve(task!.id);
    });
  });
}

describe('a connected client', () => {
  it('lists each skill with the schemas of its latest version, which are enough to call it', async () => {
    const skills = await connected.skills();
    const { id, version, versions, inputSchema, outputSchema } = skills.find(({ id }) => id === 'fare')!;
    expect(versions.map((each) => [each.version, each.inputSchema?.required])).toEqual([
      [1, ['adults']],
      [2, ['people']],
    ]);
    const [input, output] = [fromJsonSchema(inputSchema!), fromJsonSchema(outputSchema!)];
    const fare = defineSkill({ id, version, input, output });
    await expect(connected.call(fare, { people: 2 })).resolves.toEqual({ cents: 1800 });
    expect(skills.find(({ id }) => id === 'book')).toMatchObject({
      description: 'Books a seat.',
      inputSchema: undefined,
    });
  });

  it('waits for a task that is under way, and answers its question', async () => {
    const id = await startBooking();
    const waiting = connected.wait(id);
    slow.open();
    const { question } = await waiting;
    expect(question?.text).toContain('Which deck?');
    await expect(question!.answer({ deck: 2 })).resolves.toMatchObject({ text: 'Deck 2.' });
    await expect(connected.wait(id)).resolves.toMatchObject({
      state: 'TASK_STATE_COMPLETED',
      text: 'Deck 2.',
    });
  });

  it('stops waiting on a signal, and leaves the task running', async () => {
    const id = await startBooking();
    const stop = new AbortController();
    const waiting = connected.wait(id, { signal: stop.signal });
    stop.abort();
    await expect(waiting).rejects.toMatchObject({ reason: 'aborted', taskId: id });
    slow.open();
    await expect(connected.wait(id)).resolves.toMatchObject({ state: 'TASK_STATE_INPUT_REQUIRED' });
  });
});

describe('a schema that the card links to', () => {
  const port = { type: 'string', minLength: 3 };
  const document = JSON.stringify({
    $defs: {
      port,
      unused: { type: 'null' },
      trip: { type: 'object', properties: { to: { $ref: '#/$defs/port' }, back: { $ref: '#/$defs/trip' } } },
    },
  });
  const digest = `sha256-${createHash('sha256').update(document).digest('base64')}`;
  let card: object;
  let own: LoopbackServer;
  let other: LoopbackServer;
  beforeAll(async () => {
    const serve = (): Promise<LoopbackServer> =>
      loopbackServer(({ url }, response) => {
        if (url === '/gone') response.statusCode = 404;
        response.end(url === '/schemas' ? document : JSON.stringify(card));
      });
    [own, other] = [await serve(), await serve()];
  });
  afterAll(() => Promise.all([own.close(), other.close()]));

  function skillsWith(entry: object, skill: object = {}, options: object = {}) {
    const mediaType = 'application/vnd.ferry.trip+json';
    const params = { schemas: [{ mediaType, ...entry }] };
    card = {
      name: 'Ferry',
      supportedInterfaces: [{ url: own.url, protocolBinding: 'JSONRPC', protocolVersion: '1.0' }],
      capabilities: { extensions: [{ uri: MEDIA_TYPE_SCHEMAS, params }] },
      skills: [{ id: 'trip', inputModes: [mediaType], ...skill }],
    };
    return connectAgent({ url: own.url, headers: { 'x-key': 'k' }, ...options }).skills();
  }

  it("is fetched and stands alone, and the client's headers stay at the agent's origin", async () => {
    const [skill] = await skillsWith(
      { url: `${other.url}/schemas#/$defs/trip`, digest },
      { outputSchema: { $ref: '/schemas#/$defs/port' } },
    );
    expect(skill?.inputSchema).toEqual({
      type: 'object',
      properties: { to: { $ref: '#/$defs/port' }, back: { $ref: '#' } },
      $defs: { port },
    });
    expect(skill?.outputSchema).toEqual(port);
    expect([own, other].map(({ requests }) => requests.at(-1)?.headers['x-key'])).toEqual(['k', undefined]);
  });

  it.each([
    ['/schemas', 'sha256-AAAA', /does not match the digest/],
    ['/schemas', 'md5-AAAA', /not sha256/],
    ['/schemas#/$defs/none', undefined, /names no schema/],
    ['/gone', undefined, /HTTP 404/],
  ])('is an error at %s with the digest %s', async (path, digest, message) => {
    await expect(skillsWith({ url: own.url + path, digest })).rejects.toThrow(message);
  });

  it('passes the outbound guard', async () => {
    const before = other.requests.length;
    const skills = skillsWith({ url: `${other.url}/schemas` }, {}, { outbound: { allow: ['public'] } });
    await expect(skills).rejects.toThrow(/outbound.allow/);
    expect(other.requests).toHaveLength(before);
  });
});
