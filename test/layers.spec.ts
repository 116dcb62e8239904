import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, normalize, sep } from 'node:path';

const ROOT = 'libs/a2a/src';

/** From the top down. `''` is the files beside `index.ts`. */
const LAYERS = [
  ['testing'],
  ['client', 'langgraph', 'cli'],
  [''],
  ['http', 'grpc'],
  ['protocol'],
  ['card'],
  ['skills'],
  ['push'],
  ['stores', 'cluster'],
  ['tasks'],
  ['contracts'],
  ['content'],
  ['outbound', 'signing', 'telemetry'],
  ['wire'],
];

const folderOf = (file: string) => (file.includes(sep) ? file.slice(0, file.indexOf(sep)) : '');
const layerOf = (file: string) => LAYERS.findIndex((folders) => folders.includes(folderOf(file)));

it('imports only from its own folder and from the layers below', () => {
  const files = readdirSync(ROOT, { recursive: true, encoding: 'utf8' }).filter((file) =>
    /(?<!\.spec)\.ts$/.test(file),
  );
  const imports = files.flatMap((file) =>
    [...readFileSync(join(ROOT, file), 'utf8').matchAll(/from '(\.[^']+)'/g)].map(
      ([, path]) => [file, normalize(join(dirname(file), path!))] as const,
    ),
  );
  expect(imports.length).toBeGreaterThan(100);
  expect(files.filter((file) => layerOf(file) < 0)).toEqual([]);
  expect(
    imports.filter(([from, to]) => folderOf(from) !== folderOf(to) && layerOf(to) <= layerOf(from)),
  ).toEqual([]);
});
