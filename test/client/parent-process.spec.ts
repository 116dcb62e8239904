import '../support/short-lease.js';
import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { caller } from '../support/app.js';
import { bundle } from '../support/bundle.js';
import { eventually } from '../support/eventually.js';
import { said } from '../support/handler-app.js';
import { skillApp } from '../support/skill-app.js';

it('lets a parent with three slow children outlive five deploys and a kill, and starts no child twice', async () => {
  const directory = await bundle('test/fixtures/parent-agent.ts');
  const stock = await skillApp((task, name) => task.waitFor('go').then(() => `${name} done`));
  const children = async () => (await stock.tasks.list()).records.map(({ task }) => task.id).sort();
  let child!: ChildProcess;
  async function start() {
    child = fork(join(directory, 'agent.mjs'), [join(directory, 'tasks.db'), stock.url], {
      env: process.env,
    });
    return caller((await once(child, 'message'))[0]);
  }
  const stop = (signal: NodeJS.Signals) => (child.kill(signal), once(child, 'exit'));

  try {
    let agent = await start();
    const { id } = await agent.send('go', { configuration: { returnImmediately: true } });
    await eventually(async () => expect(await children()).toHaveLength(3));
    const started = await children();
    const waitingFor = (count: number) =>
      eventually(async () => expect((await agent.get(id)).metadata?.waitingFor).toHaveLength(count));

    for (const [deploy, signal] of (
      ['SIGTERM', 'SIGTERM', 'SIGKILL', 'SIGTERM', 'SIGTERM', 'SIGTERM'] as const
    ).entries()) {
      await stop(signal);
      // One child ends while no process runs, and one while a process does.
      if (deploy === 2) await stock.tasks.notify(started[0]!, 'go');
      agent = await start();
      if (deploy === 4) await stock.tasks.notify(started[1]!, 'go');
      await waitingFor(deploy < 2 ? 3 : deploy < 4 ? 2 : 1);
    }
    await stock.tasks.notify(started[2]!, 'go');
    await eventually(async () => expect(said(await agent.get(id))).toBe('a done,b done,c done'));
    expect(await children()).toEqual(started);
  } finally {
    await stop('SIGKILL');
    await stock.app.close();
    rmSync(directory, { recursive: true });
  }
}, 240_000);
