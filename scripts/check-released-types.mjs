// Compiles programs that were written against the release with today's declarations: one that uses each of its
// exports as the release declared it, its sample app, and the examples in its docs.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { codeBlocks, writeExamples } from './markdown.mjs';
import { releaseDirectory } from './release.mjs';

const release = await releaseDirectory();
const scratch = '.cache/released-types';
rmSync(scratch, { recursive: true, force: true });
mkdirSync(scratch, { recursive: true });

/** Where the classes that one entry point borrows from another are exported. */
const HOME = { TaskContext: 'nest-a2a', IncomingFile: 'nest-a2a', AgentClient: 'nest-a2a/client' };
const CLASS = /^(export )?(abstract )?class (\w+)(.*)\{\n([^]*?)^\}/gm;

let count = 0;
for (const report of readdirSync(join(release, 'api'))) {
  const name = basename(report, '.api.md');
  const entry = name === 'index' ? 'nest-a2a' : `nest-a2a/${name}`;
  const [declared] = codeBlocks(join(release, 'api', report), 'ts');
  const exported = (kinds) =>
    new Set(Array.from(declared.matchAll(new RegExp(`^export (?:${kinds}) (\\w+)`, 'gm')), ([, id]) => id));
  const [values, types] = [exported('function|const|class|abstract class'), exported('interface|type')];
  count += new Set([...values, ...types]).size;

  // A program gets its instances from the library. So each class stands for today's, and is checked apart.
  const classes = declared.replace(CLASS, (whole, isExported, isAbstract, id, heritage, all) => {
    // TypeScript cannot compare two copies of its conditional types. The sample and the examples use it.
    const members = all.replace(/^ *abstract call<.*\n/m, '');
    if (!isExported) return id in HOME ? `import { ${id} } from '${HOME[id]}';` : `declare ${whole}`;
    const subclass = `declare ${members === all ? '' : 'abstract '}class Sub${id} extends ${id} {\n${members.replaceAll('abstract ', '')}}`;
    const before = `export declare ${isAbstract ?? ''}class ${id}Before${heritage}{\n${members}}`;
    return [`import { ${id} } from '${entry}';`, before, isAbstract ? subclass : ''].join('\n');
  });
  writeFileSync(
    join(scratch, `${name}-before.ts`),
    classes.replace(/^(export )?(function|const) /gm, '$1declare $2 '),
  );
  const uses = [...values].map(
    (id) =>
      `export const ${id}: typeof before.${classes.includes(`class ${id}Before`) ? `${id}Before` : id} = today.${id};`,
  );
  writeFileSync(
    join(scratch, `${name}.ts`),
    [
      `import * as today from '${entry}';`,
      `import type * as before from './${name}-before.js';`,
      `export type { ${[...types].filter((id) => !values.has(id)).join(', ')} } from '${entry}';`,
      ...uses,
    ].join('\n'),
  );
}

cpSync(join(release, 'src'), join(scratch, 'sample'), {
  recursive: true,
  filter: (path) => !path.endsWith('.spec.ts'),
});
const pages = ['README.md', ...readdirSync(join(release, 'docs')).map((page) => `docs/${page}`)];
const examples = writeExamples(
  pages.filter((page) => page.endsWith('.md')).map((page) => join(release, page)),
  scratch,
);
const compilerOptions = { noEmit: true, rootDir: '.', moduleDetection: 'force', noImplicitOverride: false };
writeFileSync(
  join(scratch, 'tsconfig.json'),
  JSON.stringify({ extends: '../../tsconfig.build.json', compilerOptions, include: ['.'] }),
);
execFileSync('npx', ['tsc', '-p', scratch], { stdio: 'inherit' });
console.log(`The release's ${count} exports, its sample and its ${examples} examples compile.`);
