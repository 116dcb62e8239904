import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type * as Services from '../scripts/services.mjs';
import type { Memory } from './servers/host.js';
import type { Setup } from './servers/nest-a2a.js';

export interface BenchServer {
  /** The name of its file in `servers`. */
  kind: string;
  origin: string;
  pid: number;
  memory(): Promise<Memory>;
}

const services = (await import(pathToFileURL('scripts/services.mjs').href)) as typeof Services;

/** What one measurement starts, all of which ends with it. */
export class Processes {
  private readonly cleanUps: (() => unknown)[] = [];

  async server(kind: string, setup: object = {}): Promise<BenchServer> {
    const child = fork(new URL(`servers/${kind}.js`, import.meta.url), [JSON.stringify(setup)], {
      execArgv: ['--expose-gc'],
    });
    const exited = once(child, 'exit');
    this.defer(() => (child.kill('SIGKILL'), exited));
    const hear = async <T>(): Promise<T> => {
      const died = exited.then(() => Promise.reject(new Error(`The ${kind} server has exited.`)));
      return ((await Promise.race([once(child, 'message'), died])) as [T])[0];
    };
    const { port } = await hear<{ port: number }>();
    return {
      kind,
      origin: `http://127.0.0.1:${port}`,
      pid: child.pid!,
      memory: () => (child.send('memory'), hear<Memory>()),
    };
  }

  /** A path in a folder of its own. */
  path(name: string): string {
    const directory = mkdtempSync(join(tmpdir(), 'nest-a2a-bench-'));
    this.defer(() => rmSync(directory, { recursive: true }));
    return join(directory, name);
  }

  /** With Postgres's own durability settings, so that each commit waits for the disk. */
  async postgres(): Promise<string> {
    return this.service(await services.startPostgres({ fsync: 'on' }));
  }

  async redis(): Promise<string> {
    return this.service(await services.startRedis());
  }

  async s3(): Promise<NonNullable<Setup['s3']>> {
    const server = await services.startS3();
    this.service(server);
    return { config: server.config, bucket: server.bucket };
  }

  defer(cleanUp: () => unknown): void {
    this.cleanUps.unshift(cleanUp);
  }

  async close(): Promise<void> {
    for (const cleanUp of this.cleanUps.splice(0)) await cleanUp();
  }

  private service(service: { url: string; stop(): Promise<unknown> }): string {
    this.defer(() => service.stop());
    return service.url;
  }
}
