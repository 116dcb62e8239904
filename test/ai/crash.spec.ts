import { fork, type ChildProcess } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { Controller } from '@nestjs/common';
import Sqlite from 'better-sqlite3';
import { AgentSkill, CurrentTask, DataPart, TaskContext } from 'nest-a2a';
import { z } from 'zod';
import { caller, startApp } from '../support/app.js';
import { bundle } from '../support/bundle.js';
import { loopbackServer } from '../support/loopback-server.js';
import { modelServer, type Turn } from '../support/models/server.js';
import { responseOf, statusText } from '../support/rebuild.js';

const models = modelServer();
/** Each thing that the agent does, as it starts. */
const trace: string[] = [];
const kills = new EventEmitter();
const KILL_AT = ['model 1', 'look', 'model 2', 'ship', 'pay', 'model 4'];
const pending = new Set(KILL_AT);

/** The first time that the agent gets to a point in `KILL_AT`, it is killed before this resolves. */
async function reach(point: string, wording = ''): Promise<void> {
  trace.push(`${point} ${wording}`.trim());
  if (pending.delete(point)) await new Promise((killed) => kills.emit('kill', killed));
}

@Controller()
class Shipping {
  @AgentSkill({ description: 'Ships.' })
  async ship(
    @DataPart(z.object({ wording: z.number() })) { wording }: any,
    @CurrentTask() task: TaskContext,
  ) {
    await task.step('ship', () => reach('ship', wording));
    return `Shipped to ${await task.ask('Where to?')}.`;
  }
}

it('repeats no recorded model call, no finished tool and no child, wherever it is killed', async () => {
  let wording = 0;
  models.otherwise = async (): Promise<Turn> => {
    const turn = { 0: 1, 2: 2, 3: 3, 4: 4 }[models.results.length]!;
    const args = { wording: ++wording };
    await reach(`model ${turn}`);
    const calls = [['look', 'check'], ['ship'], ['pay'], []][turn - 1]!;
    return { text: `Turn ${turn}.`, calls: calls.map((name) => [name, args]) };
  };
  const tools = await loopbackServer(({ url }, response) => {
    const [, name, worded] = url!.split('/');
    void reach(name!, worded).then(() => response.end(name));
  });
  // An agent knows a repeated message only from a caller whom it knows.
  const shipping = await startApp({
    controllers: [Shipping],
    options: { identify: () => ({ id: 'thinker' }) },
  });
  const directory = await bundle('test/fixtures/thinking-agent.ts');
  const [program, database] = [join(directory, 'agent.mjs'), join(directory, 'tasks.db')];

  let agent!: ChildProcess;
  let started!: Promise<string>;
  const start = () => {
    agent = fork(program, [database, models.url, tools.url, shipping.url], { execArgv: [] });
    started = once(agent, 'message').then(([url]) => url);
  };
  const restart = async () => {
    agent.kill('SIGKILL');
    await once(agent, 'exit');
    // Saves the wait for the dead process's lease to run out.
    new Sqlite(database).exec('UPDATE a2a_heads SET due_at = 1 WHERE lease IS NOT NULL').close();
    start();
  };
  kills.on('kill', (killed) => void restart().then(killed));

  /** The task once it has asked or ended, in whichever process is alive by then. */
  const settled = async (id: string) => {
    for (;;) {
      const task = await started.then((url) => caller(url).get(id)).catch(() => undefined);
      if (task && !/WORKING|SUBMITTED/.test(task.status.state)) return task;
      await new Promise((next) => setTimeout(next, 200));
    }
  };
  const send = async (text: string, taskId?: string) =>
    caller(await started).send(text, { taskId, configuration: { returnImmediately: true } });

  try {
    start();
    const { id } = await send('Go');
    expect(statusText(await settled(id))).toBe('Where to?');
    await send('Rome', id);
    expect(statusText(await settled(id))).toContain('May pay be called');
    await restart();
    await send('yes', id);
    expect(responseOf(await settled(id))).toMatchObject([{ text: 'Turn 4.' }]);

    // What was under way at a kill starts once more, with the same arguments, but for the tool that was approved. `check` ran beside `look`.
    expect(trace.filter((point) => !point.startsWith('check'))).toEqual(
      [
        ['model 1', 'model 1', 'look 2', 'look 2'],
        ['model 2', 'model 2', 'ship 4'],
        ['model 3', 'pay 5'],
        ['model 4', 'model 4'],
      ].flat(),
    );
    expect(new Set(trace.filter((point) => point.startsWith('check')))).toEqual(new Set(['check 2']));
    expect(trace.lastIndexOf('check 2')).toBeLessThan(trace.indexOf('model 2'));
    expect((await shipping.tasks.list({})).records).toHaveLength(1);
    expect(models.results).toEqual([
      'look',
      'check',
      'Shipped to Rome.',
      expect.stringContaining('may be done'),
    ]);
  } finally {
    kills.removeAllListeners();
    agent.kill('SIGKILL');
    await Promise.all([tools.close(), shipping.close()]);
    rmSync(directory, { recursive: true });
  }
}, 600_000);
