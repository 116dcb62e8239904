import { Controller, UseGuards } from '@nestjs/common';
import { tool } from 'ai';
import Sqlite from 'better-sqlite3';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { AgentSkill, CurrentTask, TaskContext } from 'nest-a2a';
import { agentTools, runAgent } from 'nest-a2a/ai';
import { connectAgent } from 'nest-a2a/client';
import { sqliteStore } from 'nest-a2a/sqlite';
import { z } from 'zod';
import { namesOf, stepLabel } from '../../libs/a2a/src/tasks/format/keys.js';
import { startApp } from '../support/app.js';
import { modelAt } from '../support/models/providers.js';
import { calling, modelServer } from '../support/models/server.js';
import { responseOf } from '../support/rebuild.js';

// The dumps in test/fixtures have a loop on the conversation. These are the other steps that format 1 named differently.

const models = modelServer();

/** An entry as format 1 had it. */
function asFormat1(text: string): string {
  const entry = JSON.parse(text);
  if (entry.type === 'begun' || entry.type === 'suspended')
    return JSON.stringify({ type: 'dropped', keys: [] });
  if (entry.type !== 'ended') return text;
  const [name] = namesOf(entry.key) as [string];
  const step = (old: string, result: unknown) =>
    JSON.stringify({ type: 'step', key: `${stepLabel(old)}#0`, result });
  if (name.endsWith(' pay')) return JSON.stringify({ type: 'dropped', keys: [] });
  if (entry.call)
    return step(`${JSON.parse(name.slice('a2a:call '.length))[2]} refused`, { error: entry.error.message });
  if (!name.startsWith('runAgent')) return step(name, entry.value);
  const old = name.replace('runAgent', 'ai:start').replace('with no key, on the prompt', '0123456789abcdef');
  return step(old, { id: entry.value.id });
}

it('goes on from loops with a prompt, with a key, and with a child that was refused', async () => {
  let refusals = 0;
  @Controller()
  class Shop {
    @UseGuards({ canActivate: () => ++refusals < 0 })
    @AgentSkill({ description: 'Pays.' })
    pay() {}
  }
  const shop = await startApp({ controllers: [Shop] });
  const sure = tool({ inputSchema: z.object({}), needsApproval: true, execute: () => 'Sure.' });
  const tools = { ...(await agentTools(connectAgent({ url: shop.url }))), sure };
  @Controller()
  class Skills {
    @AgentSkill({ description: 'Helps.' })
    async help(@CurrentTask() task: TaskContext) {
      const model = modelAt(models, 'OpenAI Chat');
      const plan = await runAgent({ model, prompt: 'Plan.' }, task);
      const done = await runAgent({ model, prompt: 'Do.', tools }, task, { key: 'do' });
      return `${plan as string} ${done as string}`;
    }
  }
  const directory = mkdtempSync(join(tmpdir(), 'a2a-'));
  const path = join(directory, 'tasks.db');
  const start = () => startApp({ controllers: [Skills], options: { store: sqliteStore({ path }) } });
  models.script({ text: 'Planned.' }, calling('pay', { text: 'Go' }), calling('sure'), { text: 'Done.' });
  let app = await start();
  try {
    const { id } = await app.send('Go');
    await app.close();
    new Sqlite(path)
      .function('format1', (run) => String(run).split('\n').map(asFormat1).join('\n'))
      .exec('UPDATE a2a_log SET entries = format1(entries)')
      .close();
    const before = refusals;

    app = await start();
    const done = await app.send('yes', { taskId: id });
    const { stuck, error } = (await app.tasks.get(id))!;
    expect([done.status.state, stuck, error]).toEqual(['TASK_STATE_COMPLETED', undefined, undefined]);
    expect(responseOf(done)).toMatchObject([{ text: 'Planned. Done.' }]);
    expect([models.results, refusals]).toEqual([[expect.stringContaining('403'), 'Sure.'], before]);
  } finally {
    await Promise.all([app.close(), shop.close()]);
    rmSync(directory, { recursive: true });
  }
});
