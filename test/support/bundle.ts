import { mkdir, mkdtemp } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { transformFile } from '@swc/core';
import { build } from 'esbuild';

/** Builds an app from its source, to be run as a process of its own. Gives a new directory, with `agent.mjs` in it. */
export async function bundle(entry: string): Promise<string> {
  await mkdir('.cache', { recursive: true });
  const directory = await mkdtemp(resolve('.cache/agent-'));
  // Nest needs decorator metadata, which swc writes and esbuild does not.
  const jsc = {
    target: 'es2022',
    parser: { syntax: 'typescript', decorators: true },
    transform: { legacyDecorator: true, decoratorMetadata: true, useDefineForClassFields: false },
  } as const;
  await build({
    entryPoints: [entry],
    outfile: join(directory, 'agent.mjs'),
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    plugins: [
      {
        name: 'swc',
        setup: (bundler) =>
          bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => ({
            contents: (await transformFile(path, { jsc })).code,
          })),
      },
    ],
  });
  return directory;
}
