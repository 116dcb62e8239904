// Runs a command with a throwaway Postgres and Redis, at TEST_DATABASE_URL and TEST_REDIS_URL.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { startPostgres, startRedis } from './services.mjs';

const [command, ...args] = process.argv.slice(2);
if (!command) {
  console.error('Usage: node scripts/with-services.mjs <command> [arguments]');
  process.exit(2);
}

let child;
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
  process.on(signal, () => (child ? child.kill(signal) : process.exit(1)));
}

const [postgres, redis] = await Promise.all([startPostgres({ max_connections: 300 }), startRedis()]);
try {
  const env = { ...process.env, TEST_DATABASE_URL: postgres.url, TEST_REDIS_URL: redis.url };
  child = spawn(command, args, { env, stdio: 'inherit' });
  const [code] = await once(child, 'exit');
  process.exitCode = code ?? 1;
} finally {
  await Promise.all([postgres.stop(), redis.stop()]);
}
