// Throwaway servers on loopback: Postgres, PgBouncer and Redis from Debian's packages, and SeaweedFS for S3.
import { execFile, execFileSync, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import {
  chownSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve as absolute } from 'node:path';
import { promisify } from 'node:util';

const run = promisify(execFile);

/** A loopback port that is free now. It lies below the ephemeral range, so it stays free over a restart. */
export async function freePort() {
  for (;;) {
    const port = 10_000 + Math.floor(Math.random() * 20_000);
    const server = createServer().listen(port, '127.0.0.1');
    try {
      await once(server, 'listening');
    } catch (error) {
      if (error.code === 'EADDRINUSE') continue;
      throw error;
    }
    await once(server.close(), 'close');
    return port;
  }
}

/** The path of a Postgres program, from the newest installed version. */
export function postgresProgram(name) {
  const root = '/usr/lib/postgresql';
  const versions = existsSync(root) ? readdirSync(root).sort((a, b) => b - a) : [];
  const path = versions.map((version) => join(root, version, 'bin', name)).find(existsSync);
  if (!path) throw new Error(`There is no ${root}/*/bin/${name}. Install Debian's postgresql package.`);
  return path;
}

/** Starts Postgres with an empty database. `settings` are its own, such as `{ fsync: 'off' }`. */
export async function startPostgres(settings = {}) {
  const initdb = postgresProgram('initdb');
  const directory = mkdtempSync(join(tmpdir(), 'nest-a2a-postgres-'));
  const password = randomBytes(16).toString('hex');
  const passwordFile = join(directory, 'password');
  writeFileSync(passwordFile, password);
  const options = { cwd: directory, ...postgresUser() };
  if (options.uid) for (const path of [directory, passwordFile]) chownSync(path, options.uid, options.gid);

  const data = join(directory, 'data');
  const flags = ['--username=postgres', '--auth=scram-sha-256', '--encoding=UTF8', '--locale=C', '--no-sync'];
  await run(initdb, ['-D', data, `--pwfile=${passwordFile}`, ...flags], options);
  const port = await freePort();
  const all = { port, listen_addresses: '127.0.0.1', unix_socket_directories: '', ...settings };
  return serve({
    url: `postgres://postgres:${password}@127.0.0.1:${port}/postgres`,
    directory,
    command: postgresProgram('postgres'),
    args: ['-D', data, ...Object.entries(all).map(([name, value]) => `--${name}=${value}`)],
    options: { ...options, env: { ...process.env, LC_ALL: 'C' } },
    ready: 'ready to accept connections',
    // An immediate shutdown: the next start recovers from the log, as after a crash.
    haltSignal: 'SIGQUIT',
  });
}

/** Starts Redis. It saves nothing, so a restart loses every job. */
export async function startRedis() {
  const directory = mkdtempSync(join(tmpdir(), 'nest-a2a-redis-'));
  const password = randomBytes(16).toString('hex');
  const port = await freePort();
  return serve({
    url: `redis://:${password}@127.0.0.1:${port}`,
    directory,
    command: 'redis-server',
    args: ['--bind', '127.0.0.1', '--port', String(port), '--save', '', '--requirepass', password],
    options: { cwd: directory },
    ready: 'Ready to accept connections',
    haltSignal: 'SIGKILL',
  });
}

/** Starts PgBouncer, in transaction mode, in front of the Postgres at this URL. */
export async function startPgBouncer(postgresUrl) {
  const directory = mkdtempSync(join(tmpdir(), 'nest-a2a-pgbouncer-'));
  const url = new URL(postgresUrl);
  const port = await freePort();
  const settings = `
[databases]
* = host=${url.hostname} port=${url.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
default_pool_size = 4
`;
  writeFileSync(join(directory, 'pgbouncer.ini'), settings);
  writeFileSync(join(directory, 'users.txt'), `"${url.username}" "${url.password}"\n`);
  const options = { cwd: directory, ...postgresUser() };
  if (options.uid) chownSync(directory, options.uid, options.gid);
  url.port = port;
  return serve({
    url: url.href,
    directory,
    command: existsSync('/usr/sbin/pgbouncer') ? '/usr/sbin/pgbouncer' : 'pgbouncer',
    args: ['pgbouncer.ini'],
    options,
    ready: 'process up',
    haltSignal: 'SIGKILL',
  });
}

/** Starts SeaweedFS as an S3 server with one empty `bucket`. `config` is for an `S3Client`. */
export async function startS3() {
  const directory = mkdtempSync(join(tmpdir(), 'nest-a2a-s3-'));
  const [accessKey, secretKey] = [10, 20].map((length) => randomBytes(length).toString('hex'));
  const identity = { name: 'test', credentials: [{ accessKey, secretKey }], actions: ['Admin'] };
  writeFileSync(join(directory, 's3.json'), JSON.stringify({ identities: [identity] }));
  const ports = new Set();
  while (ports.size < 8) ports.add(await freePort());
  const names = ['s3', 'master', 'volume', 'filer'].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);
  const flags = {
    ...Object.fromEntries([...ports].map((port, index) => [names[index], port])),
    ip: '127.0.0.1',
    dir: directory,
    'master.telemetry': false,
    'master.volumeSizeLimitMB': 256,
    'volume.max': 30,
    'volume.minFreeSpace': '0',
    'filer.localSocket': join(directory, 'filer.sock'),
    s3: true,
    's3.config': 's3.json',
    's3.port.iceberg': 0,
    's3.localSocket': join(directory, 's3.sock'),
  };
  const installed = absolute('.cache/seaweedfs/bin/weed');
  const service = await serve({
    url: `http://127.0.0.1:${flags['s3.port']}`,
    directory,
    command: existsSync(installed) ? installed : 'weed',
    args: ['server', ...Object.entries(flags).map(([name, value]) => `-${name}=${value}`)],
    options: { cwd: directory, env: { PATH: process.env.PATH } },
    ready: 'Start Seaweed S3 API Server',
    haltSignal: 'SIGKILL',
    remedy: 'Install it with: micromamba create -y -p .cache/seaweedfs -c conda-forge seaweedfs',
  });
  const credentials = { accessKeyId: accessKey, secretAccessKey: secretKey };
  const config = { endpoint: service.url, region: 'us-east-1', forcePathStyle: true, credentials };
  const { CreateBucketCommand, S3Client } = await import('@aws-sdk/client-s3');
  // It announces its port a moment before it listens there.
  const client = new S3Client({ ...config, maxAttempts: 10 });
  await client.send(new CreateBucketCommand({ Bucket: 'files' })).finally(() => client.destroy());
  return { ...service, config, bucket: 'files' };
}

/** Postgres and PgBouncer refuse to run as root. */
function postgresUser() {
  if (process.getuid() !== 0) return {};
  const id = (flag) => Number(execFileSync('id', [flag, 'postgres'], { encoding: 'utf8' }));
  return { uid: id('-u'), gid: id('-g') };
}

/** Each Postgres backend leads a process group of its own, so no one signal reaches them all. */
function childrenOf(parent) {
  const pids = readdirSync('/proc').map(Number).filter(Boolean);
  return pids.filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/status`, 'utf8').includes(`\nPPid:\t${parent}\n`);
    } catch {
      return false; // It has ended meanwhile.
    }
  });
}

async function serve({
  url,
  directory,
  command,
  args,
  options,
  ready,
  haltSignal,
  remedy = 'Is it installed?',
}) {
  let child;
  let log = '';
  let frozen = [];
  const running = () => child?.pid !== undefined && child.exitCode === null && child.signalCode === null;

  function signalAll(pids, signal) {
    for (const pid of pids) {
      try {
        process.kill(pid, signal);
      } catch (error) {
        if (error.code !== 'ESRCH') throw error;
      }
    }
  }

  function abandon() {
    service.thaw();
    if (running()) child.kill(haltSignal);
    rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
  }

  const service = {
    url,
    /** The end of what the server has printed. */
    log: () => log,
    /** Starts it again after `halt`, on the same port and with the same files. */
    async start() {
      if (running()) return;
      child = spawn(command, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'] });
      let startLog = '';
      await new Promise((resolve, reject) => {
        for (const output of [child.stdout, child.stderr]) {
          output.setEncoding('utf8').on('data', (text) => {
            log = (log + text).slice(-100_000);
            startLog = (startLog + text).slice(-10_000);
            if (startLog.includes(ready)) resolve();
          });
        }
        child.on('error', (cause) => reject(new Error(`Cannot run ${command}. ${remedy}`, { cause })));
        child.on('close', () => reject(new Error(`${command} stopped while starting:\n${startLog}`)));
      });
    },
    /** Ends it abruptly, and keeps its files. */
    async halt() {
      service.thaw();
      if (!running()) return;
      child.kill(haltSignal);
      await once(child, 'close');
    },
    async restart() {
      await service.halt();
      await service.start();
    },
    /** Pauses it and its child processes: connections stay open and nothing answers. */
    freeze() {
      child.kill('SIGSTOP');
      frozen = [child.pid, ...childrenOf(child.pid)];
      signalAll(frozen, 'SIGSTOP');
    },
    thaw() {
      signalAll(frozen.splice(0), 'SIGCONT');
    },
    /** Ends it and deletes its files. */
    async stop() {
      await service.halt();
      process.off('exit', abandon);
      abandon();
    },
  };

  process.on('exit', abandon);
  try {
    await service.start();
  } catch (error) {
    await service.stop();
    throw error;
  }
  return service;
}
