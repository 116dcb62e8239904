import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';

const AGENT = new URL('agent.mjs', import.meta.url);

/** One place in the fleet: a port, and whichever process holds it now. */
export class AgentProcess {
  /** How often a process that was serving ended by itself. */
  crashes = 0;
  #child;

  constructor(settings, output) {
    this.settings = settings;
    this.output = output;
    this.url = `http://127.0.0.1:${settings.port}/a2a`;
  }

  /** A start fails while the database is away, and is tried again, as a supervisor would. */
  async start() {
    for (let attempt = 0; attempt < 20; attempt++) {
      const child = fork(AGENT, [JSON.stringify(this.settings)], {
        stdio: ['ignore', this.output, this.output, 'ipc'],
        env: { ...process.env, NO_COLOR: '1' },
      });
      this.#child = child;
      const [news] = await Promise.race([once(child, 'message'), once(child, 'exit')]);
      if (news === 'listening') {
        child.on('exit', (_, signal) => (this.crashes += signal === 'SIGKILL' ? 0 : 1));
        return;
      }
      if (this.#child !== child) return;
      await sleep(250);
    }
    throw new Error('The agent does not start. Is dist/ built (npm run build:lib)?');
  }

  async killAndRestart() {
    await this.stop();
    await this.start();
  }

  async pause(ms) {
    this.#child.kill('SIGSTOP');
    await sleep(ms);
    this.#child?.kill('SIGCONT');
  }

  async stop() {
    const child = this.#child;
    this.#child = undefined;
    if (child?.kill('SIGKILL')) await once(child, 'exit');
  }
}
