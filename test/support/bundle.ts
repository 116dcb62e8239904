import { existsSync, readFileSync } from 'node:fs';
import { mkdir, mkdtemp } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { transformFile } from '@swc/core';
import { build, type Plugin } from 'esbuild';

/** Nest needs decorator metadata, which swc writes and esbuild does not. */
const withDecorators: Plugin = {
  name: 'swc',
  setup(bundler) {
    const jsc = {
      target: 'es2022',
      parser: { syntax: 'typescript', decorators: true },
      transform: { legacyDecorator: true, decoratorMetadata: true, useDefineForClassFields: true },
    } as const;
    bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => ({
      contents: (await transformFile(path, { jsc })).code,
    }));
  },
};

/** The packages that Nest loads only for an app that asks for them, and that are not installed. */
function missingPeers(): string[] {
  return ['core', 'microservices', 'platform-fastify']
    .map((name) => JSON.parse(readFileSync(`node_modules/@nestjs/${name}/package.json`, 'utf8')))
    .flatMap(({ peerDependencies }) => Object.keys(peerDependencies))
    .filter((peer) => !existsSync(join('node_modules', peer)));
}

/**
 * Builds an app from its source, to be run as a process of its own. Gives a new directory, with `agent.mjs` in it.
 * That file holds the packages too, which halves the time that each process takes to start.
 */
export async function bundle(entry: string): Promise<string> {
  await mkdir('.cache', { recursive: true });
  const directory = await mkdtemp(resolve('.cache/agent-'));
  await build({
    entryPoints: [entry],
    outfile: join(directory, 'agent.mjs'),
    bundle: true,
    external: ['better-sqlite3', 'pg-native', ...missingPeers()],
    platform: 'node',
    format: 'esm',
    minifyWhitespace: true,
    // For the CommonJS packages, which require Node's own modules.
    banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
    plugins: [withDecorators],
  });
  return directory;
}
