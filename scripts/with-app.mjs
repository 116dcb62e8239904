import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from './services.mjs';

/** Runs an app that listens on `PORT`, and calls `use` with its origin once it answers. */
export async function withApp(main, { cwd, env }, use) {
  const port = await freePort();
  const child = spawn(process.execPath, [main], {
    cwd,
    env: { ...process.env, ...env, PORT: port },
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  const exited = once(child, 'exit');
  const origin = `http://127.0.0.1:${port}`;
  try {
    await untilListening(child, origin);
    await use(origin);
  } finally {
    child.kill();
    await exited;
  }
}

export async function untilListening(child, origin) {
  for (
    const deadline = Date.now() + 120_000;
    !(await fetch(origin).catch(() => undefined));
    await sleep(200)
  ) {
    if (child.exitCode !== null || Date.now() > deadline)
      throw new Error(`${child.spawnargs.join(' ')} did not start.`);
  }
}
