import { once } from 'node:events';
import type { RequestListener } from 'node:http';
import { isIP, type LookupFunction } from 'node:net';
import { Logger } from '@nestjs/common';
import { loopbackServer, type LoopbackServer } from '../../../../../test/support/loopback-server.js';
import { Outbound, OutboundRefusedError, type OutboundOptions } from './outbound.js';

Logger.overrideLogger(false);

// Every URL that is fetched here leads to one of this file's own servers, so a broken guard reaches nothing else.
const opened: { close(): Promise<void> }[] = [];
const signal = new AbortController().signal;
const delivery = { headers: {}, body: '{}', signal };

afterEach(() => Promise.all(opened.splice(0).map((resource) => resource.close())));

function resolver(answer: (name: string) => string[]): LookupFunction {
  return (name, _, callback) => {
    const found = answer(name).map((address) => ({ address, family: isIP(address) }));
    callback(found.length ? null : Object.assign(new Error('no such name'), { code: 'ENOTFOUND' }), found);
  };
}

function client(options: OutboundOptions = {}): Outbound {
  const outbound = new Outbound({ lookup: resolver(() => ['127.0.0.1']), ...options });
  opened.push(outbound);
  return outbound;
}

async function serve(
  listener: RequestListener = (_, response) => response.end('ok'),
  at?: { host: string; port?: number },
): Promise<LoopbackServer> {
  const server = await loopbackServer(listener, at);
  opened.push(server);
  return server;
}

function redirectTo(location: string): RequestListener {
  return (_, response) => response.writeHead(302, { location }).end();
}

describe('checking a URL', () => {
  it.each(['file:///tmp/a', 'ftp://a.test/', 'ws://a.test/', '/hook', 'not a URL'])(
    'refuses %j',
    async (url) => {
      await expect(client().check(url)).rejects.toThrow(/outbound\.allow.*http and https/);
    },
  );

  it('refuses a name with only private addresses, without revealing them', async () => {
    const check = client({ lookup: resolver(() => ['10.9.8.7', 'fd00::7']) }).check('https://db.test/');
    await expect(check).rejects.toThrow(OutboundRefusedError);
    await expect(check).rejects.toThrow(/^\D*outbound\.allow\D*$/);
  });

  it('passes a public name, and one that does not resolve', async () => {
    const outbound = client({ lookup: resolver((name) => (name === 'public.test' ? ['8.8.8.8'] : [])) });
    await expect(outbound.check('https://public.test/')).resolves.toBeUndefined();
    await expect(outbound.check('https://unknown.test/')).resolves.toBeUndefined();
  });

  it('refuses an unlisted name without resolving it, when only names are listed', async () => {
    const lookup = jest.fn(resolver(() => []));
    await expect(client({ allow: ['a.test'], lookup }).check('https://b.test/')).rejects.toThrow(
      'outbound.allow',
    );
    expect(lookup).not.toHaveBeenCalled();
  });
});

describe('connecting', () => {
  it.each([
    '127.0.0.1',
    '127.1',
    '2130706433',
    '0x7f000001',
    '0177.0.0.1',
    '127.0.0.1.',
    '%31%32%37.0.0.1',

    '①②⑦.0.0.1',
    '[::ffff:127.0.0.1]',
    '[::ffff:7f00:1]',
    'public.test@127.0.0.1',
    'localhost',
    'name.test',
  ])('refuses loopback spelt %s by default', async (host) => {
    const server = await serve();
    const url = `http://${host}:${server.port}/`;
    const outbound = client();
    await expect(outbound.check(url)).rejects.toThrow(OutboundRefusedError);
    await expect(outbound.post(url, delivery)).rejects.toThrow(OutboundRefusedError);
    await expect(outbound.get(url, { signal })).rejects.toThrow(OutboundRefusedError);
    expect(server.requests).toEqual([]);
  });

  it('reaches a listed name, whatever its address', async () => {
    const { port } = await serve();
    await expect(client({ allow: ['a.test'] }).post(`http://a.test:${port}/`, delivery)).resolves.toBe(200);
  });

  it('refuses a name whose answer changes after the check', async () => {
    const allowed = await serve();
    const forbidden = await serve(undefined, { host: '127.0.0.2', port: allowed.port });
    let address = '127.0.0.1';
    const outbound = client({ allow: ['127.0.0.1'], lookup: resolver(() => [address]) });
    const url = `http://changing.test:${allowed.port}/`;
    await outbound.check(url);
    address = '127.0.0.2';
    await expect(outbound.post(url, delivery)).rejects.toThrow(OutboundRefusedError);
    expect(forbidden.requests).toEqual([]);
  });

  it('dials only the allowed addresses of a name that has both kinds', async () => {
    const allowed = await serve();
    const forbidden = await serve(undefined, { host: '127.0.0.2', port: allowed.port });
    const outbound = client({ allow: ['127.0.0.1'], lookup: resolver(() => ['127.0.0.2', '127.0.0.1']) });
    await outbound.post(`http://both.test:${allowed.port}/`, delivery);
    expect([allowed.requests.length, forbidden.requests.length]).toEqual([1, 0]);
  });
});

describe('posting', () => {
  const allow = ['127.0.0.1'];

  it('reports a redirect without following it', async () => {
    const target = await serve();
    const { url } = await serve(redirectTo(target.url));
    await expect(client({ allow }).post(url, delivery)).resolves.toBe(302);
    expect(target.requests).toEqual([]);
  });

  it('stops reading a response that never ends', async () => {
    const { url } = await serve((_, response) => response.write(Buffer.alloc(1 << 20)));
    await expect(client({ allow }).post(url, delivery)).resolves.toBe(200);
  });

  it('is not held up by requests that hang, on the same origin too', async () => {
    const { url } = await serve((request, response) => request.url === '/live' && response.end());
    const outbound = client({ allow });
    const giveUp = new AbortController();
    const hung = Promise.allSettled(
      [1, 2, 3].map(() => outbound.post(`${url}/dead`, { ...delivery, signal: giveUp.signal })),
    );
    await expect(outbound.post(`${url}/live`, delivery)).resolves.toBe(200);
    giveUp.abort();
    expect((await hung).map(({ status }) => status)).toEqual(['rejected', 'rejected', 'rejected']);
  });

  it('gives up on a resolver that never answers', async () => {
    const giveUp = new AbortController();
    const outbound = client({ lookup: () => giveUp.abort(new Error('too slow')) });
    const aborted = once(giveUp.signal, 'abort');
    await expect(outbound.post('http://a.test/', { ...delivery, signal: giveUp.signal })).rejects.toThrow(
      'too slow',
    );
    await aborted;
  });

  it("sends a URL's user and password as Basic authentication", async () => {
    const { port, requests } = await serve();
    await client({ allow }).post(`http://me:p%40ss@127.0.0.1:${port}/`, delivery);
    expect(requests[0]?.headers.authorization).toBe(`Basic ${btoa('me:p@ss')}`);
  });
});

describe('getting', () => {
  const allow = ['127.0.0.1'];

  it('refuses a redirect to an address that is not allowed, without naming it', async () => {
    const forbidden = await serve(undefined, { host: '127.0.0.2' });
    const { url } = await serve(redirectTo(forbidden.url));
    await expect(client({ allow }).get(url, { signal })).rejects.toThrow(/^\D*outbound\.allow\D*$/);
    expect(forbidden.requests).toEqual([]);
  });

  it('keeps headers within an origin and drops them on leaving it', async () => {
    const other = await serve();
    const first = await serve((request, response) =>
      redirectTo(request.url === '/' ? '/next' : other.url)(request, response),
    );
    const response = await client({ allow }).get(first.url, { headers: { 'x-api-key': 'secret' }, signal });
    expect(await response.text()).toBe('ok');
    const keys = [...first.requests, ...other.requests].map(({ headers }) => headers['x-api-key']);
    expect(keys).toEqual(['secret', 'secret', undefined]);
  });

  it('gives up on a loop of redirects', async () => {
    const { url } = await serve(redirectTo('/'));
    await expect(client({ allow }).get(url, { signal })).rejects.toThrow('redirects more than 5 times');
  });
});
