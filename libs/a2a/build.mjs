// Bundles the library into dist/: ES modules, which Node always loads, and a CommonJS twin for Jest, which cannot.
// Entry points share their code through chunks, so each class exists once. Nothing is minified, and a comment
// names the source file of each part, so a stack trace can be read.
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { build } from 'rolldown';
import { licenceNotices } from '../../scripts/licence-notices.mjs';

const TSCONFIG = 'libs/a2a/tsconfig.lib.json';
const manifestIn = (folder) => JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
const { exports, bin, dependencies, peerDependencies } = manifestIn('.');

const entryPoints = Object.values(exports).flatMap((entry) => entry.default ?? []);
const packages = Object.keys({ ...dependencies, ...peerDependencies });

/** Jest cannot load these, so the twin holds them. Kysely is a peer, but only the library imports it. */
const esPackages = [
  ...Object.keys(dependencies).filter((name) => manifestIn(join('node_modules', name)).type === 'module'),
  'kysely',
];

/** Two copies would have two of each class: Nest would not inject `A2aTasks`, nor a `catch` know an exception. */
const refuseOtherFormat = (format) =>
  `if ((globalThis[Symbol.for('nest-a2a.format')] ??= '${format}') !== '${format}') throw new Error('nest-a2a is ` +
  `loaded twice, by import and by require. Load it in one way, or run the tests on Node 24.9 or later.');`;

/** Gives the path of each file that went into the bundle. */
async function bundle(format, extension, files, external) {
  const names = files.map((file) => /dist\/(.*)\.js$/.exec(file)[1]);
  const { output } = await build({
    input: Object.fromEntries(names.map((name) => [name, `libs/a2a/src/${name}.ts`])),
    platform: 'node',
    tsconfig: TSCONFIG,
    external: (id) => !isAbsolute(id) && external.some((name) => id === name || id.startsWith(`${name}/`)),
    onLog: (level, log, report) => report(log.code === 'UNRESOLVED_IMPORT' ? 'error' : level, log),
    output: {
      dir: 'dist',
      format,
      entryFileNames: `[name].${extension}`,
      chunkFileNames: `chunks/[name].${extension}`,
      intro: ({ isEntry }) => (isEntry ? refuseOtherFormat(format) : ''),
      // Nest and exceptions show the names of classes.
      keepNames: true,
      comments: false,
      minifyInternalExports: false,
      dynamicImportInCjs: false,
    },
  });
  return output.flatMap(({ moduleIds = [] }) => moduleIds);
}

// The pages have a build of their own.
for (const name of existsSync('dist') ? readdirSync('dist') : []) {
  if (name !== 'console') rmSync(join('dist', name), { recursive: true });
}

const inputs = [
  ...(await bundle('esm', 'js', [...entryPoints, ...Object.values(bin)], packages)),
  ...(await bundle(
    'cjs',
    'cjs',
    entryPoints,
    packages.filter((name) => !esPackages.includes(name)),
  )),
];
writeFileSync('dist/NOTICES.txt', await licenceNotices(inputs));

// `npm run typecheck` checks the types. Here they are only written.
const flags = ['--emitDeclarationOnly', '--noCheck'];
execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', TSCONFIG, ...flags], {
  stdio: 'inherit',
});
