import { mkdir, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { licenceNotices } from '../../scripts/licence-notices.mjs';

const here = fileURLToPath(new URL('.', import.meta.url));
const outdir = join(here, '../../dist/console');

/** The form library's index also exports a helper for tests, which imports Ajv. Both are shaken out. */
const withoutAjv = {
  name: 'without-ajv',
  setup(bundler) {
    bundler.onResolve({ filter: /^@rjsf\/validator-ajv8$/ }, () => ({ external: true, sideEffects: false }));
  },
};

const { metafile, outputFiles } = await build({
  absWorkingDir: here,
  entryPoints: [
    { in: 'src/console/main.tsx', out: 'console' },
    { in: 'src/console/index.html', out: 'index' },
    { in: 'src/dashboard/main.tsx', out: 'dashboard' },
    { in: 'src/dashboard/index.html', out: 'dashboard' },
  ],
  loader: { '.html': 'copy' },
  // A schema's descriptions are a stranger's text, so the form library gets no Markdown renderer.
  alias: { 'markdown-to-jsx/react': './src/form/plain-markdown.tsx' },
  plugins: [withoutAjv],
  outdir,
  bundle: true,
  minify: true,
  target: 'es2022',
  legalComments: 'none',
  metafile: true,
  write: false,
});

const notices = await licenceNotices(Object.keys(metafile.inputs).map((input) => join(here, input)));
await mkdir(outdir, { recursive: true });
for (const { path, text } of outputFiles) {
  // An app that serves the pages meanwhile would keep a half-written file for good.
  const draft = `${path}.${process.pid}`;
  await writeFile(draft, path.endsWith('.js') ? text + notices : text);
  await rename(draft, path);
}
