import { Controller } from '@nestjs/common';
import type { Client } from '@modelcontextprotocol/client';
import { IsInt, IsOptional, IsString } from 'class-validator';
import fc from 'fast-check';
import {
  AgentSkill,
  content,
  DataPart,
  Emits,
  FileParts,
  InvalidInputException,
  TaskRejectedException,
  TextPart,
  type IncomingFile,
} from 'nest-a2a';
import { fromJsonSchema } from 'nest-a2a/client';
import { mcpBinding } from 'nest-a2a/mcp';
import { z } from 'zod';
import { startApp, type TestApp } from '../support/app.js';
import { mcpClient, mcpRpc, textOf } from '../support/mcp.js';

class Item {
  @IsString() name!: string;
  @IsOptional() @IsInt() count?: number;
}

class Note {
  @IsString() text!: string;
}

const Tree = z.object({
  label: z.string(),
  get children() {
    return z.array(Tree).optional();
  },
});

const Regional = fromJsonSchema({
  type: 'object',
  properties: { region: { type: 'string', 'x-mcp-header': 'Region' } },
});

@Controller()
class Skills {
  @AgentSkill({ description: 'Gives the item back.' })
  @Emits('data', Item)
  echo(@DataPart() item: Item): Item {
    if (item.name === 'taken') throw new InvalidInputException([{ pointer: '/name', message: 'is taken' }]);
    if (item.name === 'banned') throw new TaskRejectedException('Not that one.');
    if (item.name === 'bug') throw new Error('the password is hunter2');
    return item;
  }

  @AgentSkill({ id: 'echo', version: 2, description: 'Gives the note back.' })
  echoAgain(@DataPart() note: Note) {
    return `v2 ${note.text}`;
  }

  @AgentSkill({ description: 'Gives the list back.' })
  @Emits('data', [Item])
  async list(@DataPart([Item]) items: Item[]): Promise<Item[]> {
    return items;
  }

  @AgentSkill({ description: 'Streams the items.' })
  @Emits('data', Item)
  async *each(@DataPart([Item]) items: Item[]): AsyncGenerator<Item> {
    yield* items;
  }

  @AgentSkill({ description: 'Has data only sometimes.' })
  @Emits('data', Item)
  @Emits('text')
  async perhaps() {
    return 'There is none.';
  }

  @AgentSkill({ description: 'Finds every name taken.', onInvalidInput: 'reject' })
  strict(@DataPart([Item]) _items: Item[]) {
    throw new InvalidInputException([{ pointer: '/0/name', message: 'is taken' }]);
  }

  @AgentSkill({ description: 'Takes words.' })
  shout(@TextPart() text: string) {
    return text.toUpperCase();
  }

  @AgentSkill({ description: 'Answers with a bare message.', respondWith: 'message' })
  whisper(@TextPart() text: string) {
    return text.toLowerCase();
  }

  @AgentSkill({ description: 'Takes data and words.' })
  label(@DataPart() item: Item, @TextPart() text: string) {
    return { item, text };
  }

  @AgentSkill({ description: 'Takes words, and data with a field of that name.' })
  annotate(@DataPart() note: Note, @TextPart() text: string) {
    return { note, text };
  }

  @AgentSkill({ description: 'Takes words, and data that refers to itself.' })
  @Emits('data', Tree)
  async *prune(@DataPart(Tree) tree: z.infer<typeof Tree>, @TextPart() _text: string) {
    yield* tree.children ?? [];
  }

  @AgentSkill({ description: 'Gives the file back.' })
  async copy(
    @FileParts({ accept: ['text/*', 'image/*', 'application/pdf'], max: 1 }) [file]: [IncomingFile],
  ) {
    return content({ files: [{ name: file.name, mediaType: file.mediaType, bytes: await file.bytes() }] });
  }

  @AgentSkill({ description: 'Gives a link.' })
  link() {
    return content({
      files: [{ name: 'a.pdf', mediaType: 'application/pdf', url: 'https://files.example/a' }],
    });
  }

  @AgentSkill({ description: 'Has an argument that a gateway may read from a header.' })
  regional(@DataPart(Regional) _input: unknown) {
    return 'served';
  }
}

let app: TestApp;
let url: string;

beforeAll(async () => {
  app = await startApp({ controllers: [Skills], agent: { mcp: mcpBinding() } });
  url = `${app.url}/mcp`;
});
afterAll(() => app.close());

const taskCount = async () => (await app.tasks.list({ limit: 1000 })).records.length;

describe.each(['2025', '2026'] as const)('tools for a client of %s', (era) => {
  let client: Client;
  let tools: Record<string, any>;
  const call = (name: string, args?: object): Promise<any> =>
    client.callTool({ name, arguments: args as never });

  beforeAll(async () => {
    client = await mcpClient(url, { era });
    // From here on the client holds every result to its tool's output schema.
    tools = Object.fromEntries((await client.listTools()).tools.map((tool) => [tool.name, tool]));
  });
  afterAll(() => client.close());

  it('publishes the fields that A2A does', async () => {
    const published = async (side: string) => {
      const { $id: _, ...schema } = (await (
        await fetch(`${app.url}/schemas/echo/v1/${side}.json`)
      ).json()) as any;
      return schema;
    };
    expect(tools.echo).toMatchObject({ title: 'Echo', description: 'Gives the item back.' });
    expect(tools.echo.inputSchema).toEqual({
      type: 'object',
      properties: { name: { type: 'string' }, count: { type: 'integer', description: 'nullable: true' } },
      required: ['name'],
      additionalProperties: false,
    });
    expect(tools.echo.outputSchema.properties).toEqual((await published('output')).properties);
    expect(tools.link.inputSchema).toEqual({
      type: 'object',
      properties: {},
      required: [],
      additionalProperties: false,
    });
  });

  it('gives data as structured content and as text, from a task that A2A knows too', async () => {
    const result = await call('echo', { name: 'pen' });
    expect(result.structuredContent).toEqual({ name: 'pen' });
    expect(result.content).toEqual([{ type: 'text', text: '{"name":"pen"}' }]);
    const task = await app.get(result._meta['nest-a2a/task'].id);
    expect(task.artifacts?.[0]?.parts).toMatchObject([{ data: { name: 'pen' } }]);
  });

  it('names a later version apart', async () => {
    expect(textOf(await call('echo-v2', { text: 'hi' }))).toBe('v2 hi');
  });

  it('takes and gives a list within an object', async () => {
    const data = [{ name: 'a' }, { name: 'b' }];
    expect((await call('list', { data })).structuredContent).toEqual({ result: data });
  });

  it('loses no value of a stream', async () => {
    const [a, b] = [{ name: 'a' }, { name: 'b' }];
    expect((await call('each', { data: [a, b] })).structuredContent).toEqual({ results: [a, b] });
    expect((await call('each', { data: [a] })).structuredContent).toEqual(a);
    expect((await call('each', { data: [] })).structuredContent).toEqual({ results: [] });
  });

  it('says so where a task completed without the data of its schema', async () => {
    const result = await call('perhaps');
    expect([result.isError, textOf(result)]).toEqual([
      true,
      expect.stringMatching(/completed.*\nThere is none/),
    ]);
  });

  it('takes words, alone or beside data', async () => {
    expect(textOf(await call('shout', { text: 'hi' }))).toBe('HI');
    expect(textOf(await call('whisper', { text: 'HI' }))).toBe('hi');
    expect((await call('label', { name: 'pen', text: '{"name":"ink"}' })).structuredContent).toEqual({
      item: { name: 'pen' },
      text: '{"name":"ink"}',
    });
    expect((await call('label', { name: 'pen', text: null })).structuredContent.text).toBe('');
  });

  it('puts data within `data` where its fields and the words would mix', async () => {
    expect((await call('annotate', { data: { text: 'a' }, text: 'b' })).structuredContent).toEqual({
      note: { text: 'a' },
      text: 'b',
    });
    const children = [{ label: 'b', children: [{ label: 'c' }] }, { label: 'd' }];
    expect((await call('prune', { data: { label: 'a', children } })).structuredContent).toEqual({
      results: children,
    });
  });

  it('gives a file as text, as an image, as bytes or as a link', async () => {
    const copy = async (file: object) => (await call('copy', { files: [file] })).content;
    expect(await copy({ name: 'é #1.csv', mediaType: 'text/csv', text: 'café' })).toEqual([
      {
        type: 'resource',
        resource: { uri: expect.stringMatching(/\/%C3%A9%20%231\.csv$/), mimeType: 'text/csv', text: 'café' },
      },
    ]);
    expect(await copy({ mediaType: 'text/csv; charset=iso-8859-1', text: 'Müller 5€' })).toMatchObject([
      { resource: { text: 'Müller 5€', mimeType: 'text/csv; charset=utf-8' } },
    ]);
    expect(await copy({ mediaType: 'image/png', base64: 'AAEC' })).toEqual([
      { type: 'image', mimeType: 'image/png', data: 'AAEC' },
    ]);
    expect(
      await copy({ mediaType: 'application/pdf', url: 'data:application/pdf;base64,AAEC' }),
    ).toMatchObject([{ resource: { blob: 'AAEC' } }]);
    expect((await call('link')).content).toEqual([
      { type: 'resource_link', uri: 'https://files.example/a', name: 'a.pdf', mimeType: 'application/pdf' },
    ]);
  });

  it('keeps every byte of a text file, whatever its encoding', async () => {
    const bytes = fc.oneof(
      fc.uint8Array(),
      fc.string({ unit: 'binary' }).map((text) => Buffer.from(`\uFEFF${text}`)),
    );
    const keeps = fc.asyncProperty(bytes, async (sent) => {
      const base64 = Buffer.from(sent).toString('base64');
      const [{ resource }] = (await call('copy', { files: [{ mediaType: 'text/plain', base64 }] })).content;
      expect(resource.blob ?? Buffer.from(resource.text).toString('base64')).toBe(base64);
    });
    await fc.assert(keeps, { seed: 7, numRuns: 20 });
  });

  it.each<[string, object, RegExp]>([
    ['echo', { count: 'two' }, /\/name: .*\/count: |\/count: .*\/name: /],
    ['echo', {}, /\/name: /],
    ['list', { data: [{ name: 1 }] }, /\. \/data\/0\/name: /],
    ['list', { items: [] }, /\/data: /],
    ['strict', { data: [{ name: 'a' }] }, /\/data\/0\/name: is taken/],
    ['shout', { query: 'hi' }, /\/text: /],
    ['label', { name: 'pen', text: 1 }, /\/text: /],
    ['copy', {}, /\/files: /],
    ['copy', { files: [{ mediaType: 'text/csv' }] }, /\/files\/0: must have exactly one/],
    ['copy', { files: [{ mediaType: 'text/csv', text: 'a', base64: 'YQ==' }] }, /exactly one/],
    ['copy', { files: [{ mediaType: 'text/csv', base64: '?!' }] }, /\/files\/0.*base64/],
    ['copy', { files: [{ mediaType: 'video/mp4', base64: 'AAEC' }] }, /takes text\/\*/],
    ['continue-task', {}, /\/taskId: /],
  ])('refuses %s with %j, and makes no task', async (name, args, words) => {
    const before = await taskCount();
    const result = await call(name, args);
    expect([result.isError, textOf(result)]).toEqual([true, expect.stringMatching(words)]);
    expect(await taskCount()).toBe(before);
  });

  it('leaves no task waiting where the handler finds the input wrong', async () => {
    const result = await call('echo', { name: 'taken' });
    expect([result.isError, textOf(result)]).toEqual([true, 'The input is not valid. /name: is taken']);
    const { records } = await app.tasks.list({ limit: 1 });
    expect(records[0]?.task.status.state).toBe('TASK_STATE_CANCELED');
  });

  it("gives a task's reason for ending, and keeps a fault's to the log", async () => {
    const rejected = await call('echo', { name: 'banned' });
    expect([rejected.isError, textOf(rejected)]).toEqual([
      true,
      'The task ended as rejected.\nNot that one.',
    ]);
    const failed = await call('echo', { name: 'bug' });
    expect([failed.isError, textOf(failed)]).toEqual([true, expect.stringContaining('Error id')]);
    expect(JSON.stringify(failed)).not.toContain('hunter2');
  });

  it('has no tool of another name', async () => {
    await expect(call('echo-v1', {})).rejects.toMatchObject({ code: -32602 });
  });
});

it('holds a header to the argument that it repeats', async () => {
  const send = (region: string) =>
    mcpRpc(
      url,
      'tools/call',
      { name: 'regional', arguments: { region: 'eu' } },
      { headers: { 'mcp-param-region': region } },
    );
  expect(textOf((await send('eu')).result)).toBe('served');
  expect(await send('us')).toMatchObject({ status: 400, error: { code: -32020 } });
});

describe('at start-up', () => {
  it.each([
    ['a-v2', /Clash.other and Clash.later would both be the MCP tool "a-v2"/],
    ['continue-task', /Clash.other and the built-in tool/],
  ])('a skill named %s stops the app', async (id, words) => {
    @Controller()
    class Clash {
      @AgentSkill({ id: 'a', version: 2, description: 'One.' }) later() {}
      @AgentSkill({ id, description: 'Another.' }) other() {}
    }
    await expect(startApp({ controllers: [Clash], agent: { mcp: mcpBinding() } })).rejects.toThrow(words);
  });

  it.each([
    ['/mcp', /"Two" cannot serve MCP at \/mcp: that is the MCP endpoint of "One"/],
    ['/one', /"One" cannot serve MCP at \/one: that is the A2A endpoint/],
  ])('a path that is taken, such as %s, stops the app', async (path, words) => {
    const agents = ['One', 'Two'].map((name) => ({
      name,
      description: 'Serves MCP.',
      path: `/${name.toLowerCase()}`,
      mcp: mcpBinding({ path }),
    }));
    await expect(startApp({ controllers: [Skills], options: { agents } })).rejects.toThrow(words);
  });

  it.each<[object, RegExp]>([
    [{ origins: [] }, /no option "origins"/],
    [{ path: '/' }, /path/],
    [{ path: '/:tenant/mcp' }, /path/],
    [{ waitMs: Infinity }, /waitMs/],
    [{ allowedOrigins: ['*'] }, /Give origins/],
    [{ allowedOrigins: ['localhost:3000'] }, /Give origins/],
    [{ authorizationServers: ['login.example.com'] }, /issuer's URL/],
  ])('%j is refused', (options, words) => {
    expect(() => mcpBinding(options)).toThrow(words);
  });
});
