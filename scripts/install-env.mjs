import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/**
 * The environment for quick and quiet installs outside the checkout. Where better-sqlite3 cannot download its
 * binary it compiles for minutes, so it is offered the checkout's, packed into `folder`. It takes that only if
 * the versions of the package and of Node are the same.
 */
export function installEnv(folder) {
  const sqlite = 'node_modules/better-sqlite3';
  const { version } = JSON.parse(readFileSync(join(sqlite, 'package.json'), 'utf8'));
  const { versions, platform, arch } = process;
  const archive = `better-sqlite3-v${version}-node-v${versions.modules}-${platform}-${arch}.tar.gz`;
  execFileSync('tar', ['-czf', join(folder, archive), '-C', sqlite, 'build/Release/better_sqlite3.node']);
  return {
    ...process.env,
    NO_COLOR: '1',
    npm_config_better_sqlite3_local_prebuilds: folder,
    npm_config_prefer_offline: 'true',
    npm_config_audit: 'false',
    npm_config_fund: 'false',
    npm_config_yes: 'true',
    npm_config_loglevel: 'error',
    SCARF_ANALYTICS: 'false',
  };
}
