import { readFile, readdir } from 'node:fs/promises';
import { join } from 'node:path';

/**
 * The licence of each package that has a file among `inputs`, as comments. Most packages keep their notice in a
 * file, so a bundler alone would lose it.
 */
export async function licenceNotices(inputs) {
  const folders = inputs.flatMap(
    (input) => /^[^\0]*node_modules\/(@[^/]+\/)?[^/]+/.exec(input.replaceAll('\\', '/'))?.[0] ?? [],
  );
  let notices = '';
  for (const root of new Set(folders)) {
    const { name, version, license } = JSON.parse(await readFile(join(root, 'package.json'), 'utf8'));
    const files = (await readdir(root)).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    const texts = await Promise.all(files.map((file) => readFile(join(root, file), 'utf8')));
    notices += `/*! ${name} ${version} (${license})\n\n${texts.join('\n').replaceAll('*/', '* /')}*/\n`;
  }
  return notices;
}
