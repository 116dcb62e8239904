import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, normalize, sep } from 'node:path';

const ROOT = 'libs/a2a/src';

/** From the top down. `''` is the files beside `index.ts`. */
const LAYERS = [
  ['testing'],
  ['models/ai', 'models/langgraph', 'server/mcp', 'stores/s3'],
  ['client', 'cli', 'models/input'],
  [''],
  ['server/dashboard'],
  ['server/http', 'server/grpc'],
  ['server/protocol'],
  ['server/card'],
  ['skills'],
  ['server/push'],
  ['stores', 'cluster'],
  ['tasks'],
  ['content', 'platform/back-pressure'],
  ['contracts'],
  ['platform/outbound', 'platform/signing', 'platform/telemetry'],
  ['wire', 'platform/settings'],
];

/** The folders that are split into rooms, each of which shows the rest of the code only its `index.ts`. */
const WITH_ROOMS = ['tasks', 'skills', 'contracts'];

const folderOf = (file: string) =>
  file.includes(sep) ? (LAYERS.flat().find((folder) => file.startsWith(folder + sep)) ?? file) : '';
const layerOf = (file: string) => LAYERS.findIndex((folders) => folders.includes(folderOf(file)));

/** The folders with a face that hold this file, outermost first. */
const roomsOf = (file: string): string[] => {
  const folder = dirname(file);
  if (folder === '.' || !WITH_ROOMS.includes(folderOf(file))) return [];
  const isRoom = folder.includes(sep) || existsSync(join(ROOT, folder, 'index.ts'));
  return [...roomsOf(folder), ...(isRoom ? [folder] : [])];
};

const files = readdirSync(ROOT, { recursive: true, encoding: 'utf8' }).filter((file) =>
  /(?<!\.spec)\.ts$/.test(file),
);
const imports = files.flatMap((file) =>
  [...readFileSync(join(ROOT, file), 'utf8').matchAll(/from '(\.[^']+)'/g)].map(
    ([, path]) => [file, normalize(join(dirname(file), path!))] as const,
  ),
);

it('imports only from its own folder and from the layers below', () => {
  expect(imports.length).toBeGreaterThan(100);
  expect(files.filter((file) => layerOf(file) < 0)).toEqual([]);
  expect(
    imports.filter(([from, to]) => folderOf(from) !== folderOf(to) && layerOf(to) <= layerOf(from)),
  ).toEqual([]);
});

it('enters a room only through its face', () => {
  const entering = imports.filter(([from, to]) => roomsOf(to).some((room) => !from.startsWith(room + sep)));
  expect(entering.length).toBeGreaterThan(50);
  expect(entering.filter(([, to]) => !to.endsWith(`${sep}index.js`))).toEqual([]);
});
