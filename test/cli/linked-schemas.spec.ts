import { createHash } from 'node:crypto';
import { diff } from '../../libs/a2a/src/cli/diff/diff.js';
import { readCard } from '../../libs/a2a/src/cli/read-card.js';
import { MEDIA_TYPE_SCHEMAS } from '../../libs/a2a/src/wire/extensions/media-type-schemas.js';
import { buildCli } from '../support/cli.js';
import { loopbackServer, type LoopbackServer } from '../support/loopback-server.js';

const trip = (...required: string[]) => ({
  type: 'object',
  properties: { to: { $ref: '#/$defs/port' }, from: { $ref: '#/$defs/port' } },
  required,
});
const document = JSON.stringify({
  $defs: { port: { type: 'string' }, old: trip('to'), new: trip('to', 'from') },
});
const digest = `sha384-${createHash('sha384').update(document).digest('base64')}`;

let server: LoopbackServer;
beforeAll(async () => {
  server = await loopbackServer(({ url = '' }, response) => {
    const { pathname, searchParams } = new URL(url, server.url);
    if (pathname === '/schemas') return void response.end(document);
    const mediaType = 'application/vnd.ferry.trip+json';
    const link = {
      url: `${server.url}/schemas#/$defs/${searchParams.get('name')}`,
      digest: searchParams.get('digest'),
    };
    const extensions = [{ uri: MEDIA_TYPE_SCHEMAS, params: { schemas: [{ mediaType, ...link }] } }];
    response.end(
      JSON.stringify({ capabilities: { extensions }, skills: [{ id: 'trip', inputModes: [mediaType] }] }),
    );
  });
});
afterAll(() => server.close());

const cardUrl = (query: Record<string, string>): string =>
  `${server.url}/card.json?${new URLSearchParams(query)}`;
const read = (query: Record<string, string>) => readCard(cardUrl(query), {});

it('generate gives a type for a schema that the card gives by URL', async () => {
  const cli = await buildCli();
  const { stdout } = await cli.run('generate', cardUrl({ name: 'old', digest })).finally(() => cli.remove());
  expect(stdout).toMatch(/export interface TripInput \{\s+to: TripInputPort/);
  expect(stdout).toContain('input: fromJsonSchema<TripInput>(');
});

it('diff sees a break between two of them', async () => {
  expect(diff(await read({ name: 'old' }), await read({ name: 'new' }))).toMatchObject([
    { verdict: 'break', where: 'trip v1 input /from' },
  ]);
});

it('diff trusts one URL on both cards only where a digest says what the old one held', async () => {
  const now = await read({ name: 'old' });
  expect(diff(await read({ name: 'old', digest }), now)).toEqual([]);
  expect(diff(now, now)).toMatchObject([{ verdict: 'unknown' }]);
  await expect(read({ name: 'old', digest: 'sha384-AAAA' })).rejects.toThrow(/does not match the digest/);
});
