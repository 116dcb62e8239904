import { readdirSync, readFileSync } from 'node:fs';

export const PAGES = [
  'README.md',
  ...readdirSync('docs')
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

/** The text of each of a page's code blocks in this language. */
export function codeBlocks(page, language) {
  return [...readFileSync(page, 'utf8').matchAll(/^```(\w*)\n([^]*?)^```$/gm)]
    .filter(([, tag]) => tag === language)
    .map(([, , code]) => code);
}

/** Names an example after the class that it exports, as Nest would, so that another can import it. */
export function fileNameOf(code) {
  const [, name, kind] = /^export class (\w+?)(Controller|Module)\b/m.exec(code) ?? [];
  return name && `${name}.${kind}.ts`.toLowerCase();
}
