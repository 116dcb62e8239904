import type { Client } from '@modelcontextprotocol/client';
import { Controller } from '@nestjs/common';
import { AgentSkill, content, CurrentTask, Emits, TaskContext } from 'nest-a2a';
import { mcpBinding } from 'nest-a2a/mcp';
import { z } from 'zod';
import { startApp, type TestApp } from '../support/app.js';
import { mcpClient, textOf } from '../support/mcp.js';

const Count = z.strictObject({ count: z.number() });
const Either = z.union([Count, z.strictObject({ none: z.boolean() })]);

@Controller()
class Skills {
  @AgentSkill({ description: 'Emits data, and answers in words.' })
  async research(@CurrentTask() task: TaskContext) {
    await task.emit({ data: { sources: 2 } }, { id: 'sources' });
    return 'The ferry leaves at nine.';
  }

  @AgentSkill({ description: 'Only emits.' })
  async silent(@CurrentTask() task: TaskContext) {
    await task.emit({ data: { sources: 2 } }, { id: 'sources' });
  }

  @AgentSkill({ description: 'Has no schema.' })
  untyped() {
    return content({ data: { count: 1 }, text: 'One is late.' });
  }

  @AgentSkill({ description: 'Has a closed schema.' })
  @Emits('data', Count)
  async typed(@CurrentTask() task: TaskContext): Promise<object> {
    await task.emit('One is late.', { id: 'note' });
    return { count: 1 };
  }

  @AgentSkill({ description: 'Has a union.' })
  @Emits('data', Either)
  union(@CurrentTask() task: TaskContext): Promise<object> {
    return this.typed(task);
  }

  @AgentSkill({ description: 'Has a map.' })
  @Emits('data', z.record(z.string(), z.number()))
  map(@CurrentTask() task: TaskContext): Promise<object> {
    return this.typed(task);
  }

  @AgentSkill({ description: 'Emits other data than it declares.' })
  @Emits('data', Count)
  async other(@CurrentTask() task: TaskContext): Promise<void> {
    await this.silent(task);
  }

  @AgentSkill({ description: 'Streams.' })
  @Emits('data', Count)
  async *stream(@CurrentTask() task: TaskContext) {
    yield await this.typed(task);
    yield { count: 2 };
  }
}

let app: TestApp;
beforeAll(async () => (app = await startApp({ controllers: [Skills], agent: { mcp: mcpBinding() } })));
afterAll(() => app.close());

describe.each(['2025', '2026'] as const)('structuredContent for a client of %s', (era) => {
  let client: Client;
  beforeAll(async () => {
    client = await mcpClient(`${app.url}/mcp`, { era });
    // From here on the client holds every result to its tool's output schema.
    await client.listTools();
  });
  afterAll(() => client.close());

  it('is left out where the answer is words, so that emitted data cannot hide it', async () => {
    const result = await client.callTool({ name: 'research' });
    expect([result.structuredContent, textOf(result)]).toEqual([
      undefined,
      '{"sources":2}\nThe ferry leaves at nine.',
    ]);
    expect((await client.callTool({ name: 'silent' })).structuredContent).toEqual({ sources: 2 });
  });

  it('is never emitted data where that would break the output schema', async () => {
    expect(textOf(await client.callTool({ name: 'other' }))).toMatch(/^The task completed[^]*"sources":2/);
  });

  it.each([
    ['untyped', { count: 1 }],
    ['typed', { count: 1 }],
    ['union', { result: { count: 1 } }],
    ['map', { result: { count: 1 } }],
    ['stream', { results: [{ count: 1 }, { count: 2 }] }],
  ])('holds the words that stand beside the data of %s', async (name, data) => {
    expect((await client.callTool({ name })).structuredContent).toEqual({
      ...data,
      _otherContent: 'One is late.',
    });
  });
});
