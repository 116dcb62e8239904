import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';

export const PAGES = [
  'README.md',
  ...readdirSync('docs', { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

export function allCodeBlocks(page) {
  const blocks = readFileSync(page, 'utf8').matchAll(/^```(\w*)\n([^]*?)^```$/gm);
  return Array.from(blocks, ([, language, code]) => ({ language, code }));
}

/** The text of each of a page's code blocks in this language. */
export function codeBlocks(page, language) {
  return allCodeBlocks(page).flatMap((block) => (block.language === language ? block.code : []));
}

/** The path that an example gives itself in its first line. */
export function pathIn(code) {
  return /^\/\/ ([\w./-]+\.\w+)\n/.exec(code)?.[1];
}

/** Names an example after the class that it exports, as Nest would, so that another can import it. */
export function fileNameOf(code) {
  const [, name, kind] = /^export class (\w+?)(Controller|Module)\b/m.exec(code) ?? [];
  return name && `${name}.${kind}.ts`.toLowerCase();
}

/** Writes the TypeScript examples of these pages as files, in a folder for each page, and gives their number. */
export function writeExamples(pages, directory) {
  let count = 0;
  for (const page of pages) {
    const folder = join(directory, basename(page, '.md'));
    mkdirSync(folder, { recursive: true });
    for (const code of codeBlocks(page, 'ts')) {
      const name = basename(pathIn(code) ?? fileNameOf(code) ?? '');
      count += 1;
      writeFileSync(
        join(folder, name && !existsSync(join(folder, name)) ? name : `example-${count}.ts`),
        code,
      );
    }
  }
  return count;
}
