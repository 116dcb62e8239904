import { createHash } from 'node:crypto';
import { once } from 'node:events';
import type { RequestListener, ServerResponse } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { loopbackServer, type LoopbackServer } from '../../../../test/support/loopback-server.js';
import { Outbound } from '../platform/outbound/outbound.js';
import { MIB } from '../wire/limits.js';
import type { Part } from '../wire/types.js';
import type { IncomingFile } from './incoming-file.js';
import { FileError, incomingFile } from './read-file.js';

const outbound = new Outbound({ allow: ['127.0.0.1'] });
let server: LoopbackServer;
let respond: RequestListener;
let run: AbortController;

beforeAll(async () => {
  server = await loopbackServer((request, response) => respond(request, response));
});
beforeEach(() => {
  run = new AbortController();
});
afterEach(() => jest.useRealTimers());
afterAll(() => Promise.all([server.close(), outbound.close()]));

function file(part: Part): IncomingFile {
  return incomingFile({ filename: 'a.txt', ...part }, { outbound, maxBytes: 1000, signal: () => run.signal });
}

function inline(bytes: Buffer, mediaType?: string): IncomingFile {
  return file({ raw: bytes.toString('base64'), mediaType });
}

/** Resolves when a request has been answered with one byte and left open. */
function stall(): Promise<ServerResponse> {
  return new Promise((resolve) => {
    respond = (_, response) => response.write('x', () => resolve(response));
  });
}

it.each([
  ['../../etc/a.txt', 'a.txt'],
  ['C:\\Users\\Ann\\März 1.csv', 'März 1.csv'],
  ['a/..', 'file'],
  ['', 'file'],
])('a file that was sent as %j is named %j', (filename, name) => {
  expect(file({ raw: '', filename }).name).toBe(name);
});

describe("a file's text", () => {
  it('is UTF-8 by default, without a byte-order mark', async () => {
    expect(await inline(Buffer.from('\uFEFFcafé')).text()).toBe('café');
  });

  it("follows the media type's charset", async () => {
    expect(await inline(Buffer.from('café', 'utf16le'), 'text/csv; charset=UTF-16LE').text()).toBe('café');
  });

  it.each([
    ['charset=windows-1252', Buffer.from([0x80, 0x35])],
    ['charset=utf-16', Buffer.from('\uFEFF€5', 'utf16le').swap16()],
    ['', Buffer.from('\uFEFF€5', 'utf16le')],
    ['charset=iso-8859-1', Buffer.from('\uFEFF€5')],
  ])('is right with %j, where a byte-order mark decides first', async (charset, bytes) => {
    expect(await inline(bytes, `text/csv; ${charset}`).text()).toBe('€5');
  });

  it('is refused with the cause where the bytes or the charset are wrong', async () => {
    const latin = Buffer.from('café', 'latin1');
    await expect(inline(latin).text()).rejects.toThrow(/"a.txt".*not "utf-8" text.*charset/);
    await expect(inline(latin, 'text/plain;charset=klingon').text()).rejects.toThrow(
      'unknown charset "klingon"',
    );
  });
});

describe('a download', () => {
  it('starts only when the file is read, with the given headers', async () => {
    respond = (request, response) => response.end(request.headers.authorization);
    const before = server.requests.length;
    const remote = file({ url: server.url });
    remote.stream().destroy();
    expect(await remote.text({ headers: { authorization: 'Bearer t' } })).toBe('Bearer t');
    expect(server.requests).toHaveLength(before + 1);
  });

  it('takes headers to no host that the app has not named, and does not even look it up', async () => {
    const lookup = jest.fn();
    const access = { outbound: new Outbound({ lookup }), maxBytes: 1000, signal: () => run.signal };
    const read = incomingFile({ url: 'https://files.test/a' }, access).text({
      headers: { authorization: 'Bearer t' },
    });
    await expect(read).rejects.toThrow('only to a host that outbound.allow names');
    expect(lookup).not.toHaveBeenCalled();
  });

  it('that fails names the file and the status, but not the credentials in its URL', async () => {
    respond = (_, response) => response.writeHead(403).end('private detail');
    const read = file({ url: `http://me:secret@127.0.0.1:${server.port}/a?token=secret` }).bytes();
    await expect(read).rejects.toThrow(
      new FileError(
        `The file "a.txt" at "${server.url}/a" could not be read: the server answered with status 403.`,
      ),
    );
  });

  it('is refused where the server gives only a part', async () => {
    respond = (_, response) => response.writeHead(206).end('pay 1');
    await expect(file({ url: server.url }).bytes()).rejects.toThrow('status 206');
  });

  it('is refused where it is a web page, and was declared as something else', async () => {
    let body = '\n<!DOCTYPE html><title>Sign in</title>';
    respond = (_, response) => response.writeHead(200, { 'content-type': 'text/html' }).end(body);
    const read = (mediaType?: string) => file({ url: server.url, mediaType }).text();
    await expect(read('text/csv')).rejects.toThrow('gave a web page');
    expect([await read('text/html'), await read()]).toEqual([body, body]);
    body = 'sku,cents';
    expect(await read('text/csv')).toBe(body);
  });

  it('of exactly the limit passes', async () => {
    respond = (_, response) => response.end(Buffer.alloc(1000));
    expect(await file({ url: server.url }).bytes()).toHaveLength(1000);
  });

  it.each<[string, RequestListener]>([
    ['declared', (_, response) => response.writeHead(200, { 'content-length': 1001 }).flushHeaders()],
    ['undeclared', (_, response) => response.write(Buffer.alloc(1001))],
    [
      'compressed',
      (_, response) =>
        response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(Buffer.alloc(1001))),
    ],
  ])('whose %s size is past the limit is refused by name', async (_, listener) => {
    respond = listener;
    await expect(buffer(file({ url: server.url }).stream())).rejects.toThrow('limits.fileBytes (1000 bytes)');
  });

  it('that breaks off is an error, not a shorter file', async () => {
    const stalled = stall();
    const read = file({ url: server.url }).bytes();
    (await stalled).destroy();
    await expect(read).rejects.toThrow(/could not be read: the connection failed/);
  });

  it('times out when the server stays silent', async () => {
    jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate', 'queueMicrotask'] });
    respond = () => jest.advanceTimersByTime(30_000);
    await expect(file({ url: server.url }).bytes()).rejects.toThrow('the download timed out');
  });

  it("ends with the run, for the run's own reason, and frees the connection", async () => {
    const stalled = stall();
    const read = file({ url: server.url }).bytes();
    const closed = once(await stalled, 'close');
    const reason = new Error('canceled');
    run.abort(reason);
    await expect(read).rejects.toBe(reason);
    await closed;
  });
});

describe('a file that came by URL', () => {
  function pinned(): { remote: IncomingFile; hashes: Map<number, string> } {
    const hashes = new Map<number, string>();
    const sameBytes = (_: string, block: number, sha256: string): void => {
      if ((hashes.get(block) ?? sha256) !== sha256) throw new FileError('The file has changed.');
      hashes.set(block, sha256);
    };
    const access = { outbound, maxBytes: 4 * MIB, signal: () => run.signal, sameBytes };
    return { remote: incomingFile({ url: server.url }, access), hashes };
  }

  it('fails each kind of read once its bytes have changed, or are gone', async () => {
    const { remote, hashes } = pinned();
    respond = (_, response) => response.write('pay ', () => response.end('10'));
    expect(await remote.text()).toBe('pay 10');
    expect([...hashes]).toEqual([[0, createHash('sha256').update('pay 10').digest('hex')]]);
    expect(String(await buffer(remote.stream()))).toBe('pay 10');

    respond = (_, response) => response.end('pay 9000');
    await expect(remote.bytes()).rejects.toThrow(new FileError('The file has changed.'));
    await expect(buffer(remote.stream())).rejects.toThrow(new FileError('The file has changed.'));
    respond = (_, response) => response.writeHead(204).end();
    await expect(remote.text()).rejects.toThrow(new FileError('The file has changed.'));
  });

  it.each<[string, (bytes: Buffer) => Buffer, number]>([
    ['its first byte', (bytes) => bytes.fill('y', 0, 1), 0],
    ['its last byte', (bytes) => bytes.fill('y', 2 * MIB - 1), MIB],
    ['its length, to the end of a block', (bytes) => bytes.subarray(0, MIB), MIB],
    ['its length, by a byte more', (bytes) => Buffer.concat([bytes, Buffer.from('y')]), 2 * MIB],
  ])('streams no changed byte after a change of %s', async (_, change, most) => {
    const { remote } = pinned();
    let bytes: Buffer = Buffer.alloc(2 * MIB, 'x');
    respond = (_, response) => response.end(bytes);
    expect((await buffer(remote.stream())).equals(bytes)).toBe(true);
    bytes = change(bytes);
    let given = '';
    await expect(remote.stream().forEach((chunk) => void (given += chunk))).rejects.toThrow('has changed');
    expect([given.includes('y'), given.length <= most]).toEqual([false, true]);
  });

  it('is not judged by a read that stopped early', async () => {
    const { remote, hashes } = pinned();
    const stalled = stall();
    remote.stream().resume();
    const closed = once(await stalled, 'close');
    run.abort();
    await closed;
    expect(hashes.size).toBe(0);
  });
});
