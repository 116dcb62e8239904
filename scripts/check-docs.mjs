// Compiles the docs' TypeScript examples against the built package, checks their links, and runs the README's calls.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { codeBlocks, PAGES, writeExamples } from './markdown.mjs';
import { withApp } from './with-app.mjs';

const scratch = '.cache/docs';
rmSync(scratch, { recursive: true, force: true });

const examples = writeExamples(PAGES, scratch);
const compilerOptions = { noEmit: true, rootDir: '.', moduleDetection: 'force' };
writeFileSync(
  join(scratch, 'tsconfig.json'),
  JSON.stringify({ extends: '../../tsconfig.build.json', compilerOptions, include: ['.'] }),
);
execFileSync('npx', ['tsc', '-p', scratch], { stdio: 'inherit' });
console.log(`${examples} examples compile.`);

const anchorsOf = (page) =>
  [...readFileSync(page, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
for (const page of PAGES) {
  const prose = readFileSync(page, 'utf8').replace(/^```[^]*?^```$/gm, '');
  for (const [link, path, anchor] of prose.matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)) {
    const target = path ? join(dirname(page), path) : page;
    assert.ok(
      existsSync(target) && (!anchor || anchorsOf(target).includes(anchor)),
      `${page} has a dead link: ${link}`,
    );
  }
}

/** Ids and times differ from run to run. */
const steady = (text) => text.replace(/[\da-f]{8}-[\da-f-]{27}|\d{4}-[\d-]{5}T[\d:.]+Z/g, '*').trim();
const calls = codeBlocks('README.md', 'console');
assert.ok(calls.length > 0, 'The README shows no call.');
execFileSync('npx', ['nest', 'build'], { stdio: 'inherit' });
await withApp('build/main.js', { env: { DATA_DIR: join(scratch, 'data') } }, (origin) => {
  for (const call of calls) {
    const [command, ...shown] = call.split('\n');
    const printed = execFileSync('sh', ['-c', command.slice(2).replace('http://127.0.0.1:3000', origin)], {
      encoding: 'utf8',
    });
    assert.equal(steady(printed), steady(shown.join('\n')));
  }
});
console.log(`${calls.length} calls print what the README shows.`);
