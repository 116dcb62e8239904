import { createHash, randomBytes, randomUUID } from 'node:crypto';
import { mkdtemp, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { Controller, StreamableFile } from '@nestjs/common';
import {
  AgentSkill,
  content,
  diskStorage,
  Emits,
  FileParts,
  IncomingFile,
  partsToText,
  type A2aOptions,
  type Task,
} from 'nest-a2a';
import { type TestApp } from '../support/app.js';
import { OfficialClient, outcomeOf, startOnAllBindings } from '../support/bindings.js';
import { eventually } from '../support/eventually.js';
import { loopbackServer, type LoopbackServer } from '../support/loopback-server.js';

const MIB = 1024 * 1024;
/** Its base64 has `+`, `/` and padding. */
const BYTES = Buffer.from([0xfb, 0xff, 0xfe, 0x00, 0x0a]);
const BLOCK = randomBytes(MIB);

function* bigFile(): Generator<Buffer> {
  for (let n = 0; n < 200; n++) yield Buffer.concat([Buffer.of(n), BLOCK], MIB);
}

async function digestOf(chunks: Iterable<Uint8Array> | AsyncIterable<Uint8Array>): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest('hex');
}

@Controller()
class Skills {
  @AgentSkill({ description: 'Describes a file.' })
  async inspect(@FileParts() [file]: [IncomingFile]) {
    const { name, mediaType, metadata } = file;
    const [whole, streamed] = [await file.bytes(), await buffer(file.stream())];
    return { name, mediaType, metadata, bytes: whole.toString('hex'), streamed: streamed.toString('hex') };
  }

  @AgentSkill({ description: 'Reads a CSV file.' })
  csv(@FileParts({ accept: ['text/csv'] }) [file]: [IncomingFile]) {
    return file.text();
  }

  @AgentSkill({ description: 'Sends a file back.' })
  @Emits('file')
  relay(@FileParts() [file]: [IncomingFile]) {
    return content({ files: [{ name: file.name, mediaType: file.mediaType, stream: file.stream() }] });
  }

  @AgentSkill({ description: 'Sends a StreamableFile.' })
  @Emits('file', { mediaType: 'text/csv' })
  report() {
    return new StreamableFile(Readable.from(['a,', 'b']), {
      disposition: 'attachment; filename="report.csv"',
    });
  }
}

let origin: LoopbackServer;

beforeAll(async () => {
  origin = await loopbackServer(({ url }, response) => {
    if (url === '/small') response.end(BYTES);
    else if (url === '/big') Readable.from(bigFile()).pipe(response);
    else response.writeHead(404).end();
  });
});
afterAll(() => origin.close());

const said = ({ status }: Task): string => `${status.state}: ${partsToText(status.message?.parts ?? [])}`;

describe.each(['fastify', 'express'] as const)('files on %s', (adapter) => {
  let directory: string;
  let agent: TestApp;
  let client: OfficialClient;

  function start(options: Partial<A2aOptions> = {}): Promise<TestApp> {
    const files = { storage: diskStorage({ directory: join(directory, randomUUID()) }) };
    return startOnAllBindings({ adapter, controllers: [Skills], options: { files, ...options } });
  }

  beforeAll(async () => {
    directory = await mkdtemp(join(tmpdir(), 'nest-a2a-files-'));
    agent = await start();
    client = await OfficialClient.connect(agent.url, 'JSONRPC');
  });
  afterAll(async () => {
    await agent.close();
    await rm(directory, { recursive: true });
  });

  it('reach the handler the same by every form', async () => {
    const [name, mediaType, metadata] = ['a.png', 'image/png', { page: 1 }];
    const base64 = BYTES.toString('base64');
    const dataUrl = `data:image/png;base64,${base64}`;
    const url = `${origin.url}/small`;
    const current = (fields: object) =>
      ['SendMessage', { filename: name, mediaType, metadata, ...fields }] as const;
    const legacy = (fields: object, kind: object = { kind: 'file' }) =>
      ['message/send', { ...kind, metadata, file: { name, mimeType: mediaType, ...fields } }] as const;
    const forms = [
      current({ raw: base64 }),
      current({ raw: BYTES.toString('base64url') }),
      current({ url }),
      current({ url: dataUrl, mediaType: null }),
      current({ url: 'data:image/png,%FB%FF%FE%00%0A' }),
      legacy({ bytes: base64 }),
      legacy({ bytes: base64, uri: null }, { type: 'file' }),
      legacy({ uri: url }, {}),
      legacy({ uri: dataUrl }),
      legacy({ dataUri: dataUrl }),
    ];
    const hex = BYTES.toString('hex');
    for (const [method, part] of forms) {
      const role = method === 'SendMessage' ? 'ROLE_USER' : 'user';
      const message = { messageId: randomUUID(), role, parts: [part], metadata: { skillId: 'inspect' } };
      const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method, params: { message } });
      const response = await fetch(agent.url, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body,
      });
      const { result, error }: any = await response.json();
      const seen = error ?? (result.task ?? result).artifacts[0].parts[0].data;
      expect([part, seen]).toEqual([part, { name, mediaType, metadata, bytes: hex, streamed: hex }]);
    }
  });

  it('are judged by media type, never by name', async () => {
    const raw = btoa('a,b');
    const png = client.send('csv', [{ raw, filename: 'leads.csv', mediaType: 'image/png' }]);
    expect(await outcomeOf(png)).toBe('CONTENT_TYPE_NOT_SUPPORTED');
    await expect(png).rejects.toThrow(/image\/png.*text\/csv/);
    const csv = await client.send('csv', [
      { raw, filename: 'leads.png', mediaType: 'Text/CSV; charset=utf-8' },
    ]);
    expect(csv.artifacts?.[0]?.parts).toMatchObject([{ text: 'a,b' }]);
  });

  it('are asked for when missing', async () => {
    const asked = await client.send('csv');
    expect(said(asked)).toMatch(/^TASK_STATE_INPUT_REQUIRED: .*text\/csv/s);
    const done = await client.send(undefined, [{ raw: btoa('a,b'), mediaType: 'text/csv' }], {
      taskId: asked.id,
    });
    expect(done).toMatchObject({ id: asked.id, artifacts: [{ parts: [{ text: 'a,b' }] }] });
  });

  it.each(['inspect', 'relay'])(
    'that cannot be downloaded by %s fail the task, saying which and why',
    async (skill) => {
      const task = await client.send(skill, [
        { url: `${origin.url}/gone?token=secret`, filename: 'leads.csv' },
      ]);
      expect(said(task)).toBe(
        `TASK_STATE_FAILED: The file "leads.csv" at "${origin.url}/gone" could not be read: the server answered with status 404.`,
      );
    },
  );

  it('are not downloaded from loopback by default', async () => {
    const guarded = await start({ outbound: undefined });
    const requests = origin.requests.length;
    const caller = await OfficialClient.connect(guarded.url, 'JSONRPC');
    expect(said(await caller.send('inspect', [{ url: `${origin.url}/small` }]))).toMatch(
      /FAILED: .*outbound\.allow/,
    );
    expect(origin.requests).toHaveLength(requests);
    await guarded.close();
  });

  it('go out inline when small', async () => {
    expect((await client.send('report')).artifacts?.[0]?.parts).toEqual([
      { raw: btoa('a,b'), filename: 'report.csv', mediaType: 'text/csv' },
    ]);
  });

  it('of 200 MiB pass from a URL through a skill to disk and back', async () => {
    const task = await client.send('relay', [
      { url: `${origin.url}/big`, filename: '予算\r\n.html', mediaType: 'text/html' },
    ]);
    const { url } = task.artifacts![0]!.parts[0]!;
    expect(url).toMatch(`${agent.url}/files/`);
    const response = await fetch(url!);
    expect(Object.fromEntries(response.headers)).toMatchObject({
      'content-length': String(200 * MIB),
      'content-disposition': `attachment; filename="____.html"; filename*=UTF-8''%E4%BA%88%E7%AE%97%0D%0A.html`,
      'x-content-type-options': 'nosniff',
    });
    expect(JSON.stringify([url, ...response.headers])).not.toContain(task.id);
    expect(await digestOf(response.body!)).toBe(await digestOf(bigFile()));
  }, 180_000);

  it('that are stored can be fetched by a gRPC caller too', async () => {
    const grpc = await OfficialClient.connect(agent.url, 'GRPC');
    const sent = Buffer.concat([BLOCK, BYTES]);
    const task = await grpc.send('relay', [{ raw: sent.toString('base64') }], {}, { historyLength: 0 });
    grpc.close();
    const response = await fetch(task.artifacts![0]!.parts[0]!.url!);
    expect(await digestOf(response.body!)).toBe(await digestOf([sent]));
  });

  it('are gone with their task', async () => {
    const own = join(directory, 'short-lived');
    const brief = await start({
      files: { storage: diskStorage({ directory: own }), inlineBytes: 0 },
      retention: { finishedMs: 1500 },
    });
    const task = await (await OfficialClient.connect(brief.url, 'JSONRPC')).send('report');
    const { url } = task.artifacts![0]!.parts[0]!;
    expect(await (await fetch(url!)).text()).toBe('a,b');
    await eventually(async () =>
      expect((await readdir(own, { recursive: true })).sort()).toEqual(['records', 'tasks']),
    );
    expect((await fetch(url!)).status).toBe(404);
    await brief.close();
  });
});
