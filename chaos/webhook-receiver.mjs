import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

/** A webhook endpoint that refuses some deliveries, and drops repeats by their sequence number. */
export async function startReceiver(random) {
  const receiver = { events: new Map(), deliveries: 0, repeats: 0 };
  const sequences = new Map();
  const server = createServer(async (request, response) => {
    // A sender that is killed leaves half a body.
    const event = await json(request).catch(() => undefined);
    if (!event || random() < 0.02) return response.writeHead(503).end();
    const n = Number(request.url.slice(1));
    const sequence = Number(request.headers['a2a-sequence']);
    receiver.deliveries += 1;
    if (sequence <= sequences.get(n)) receiver.repeats += 1;
    else {
      sequences.set(n, sequence);
      receiver.events.set(n, [...(receiver.events.get(n) ?? []), event]);
    }
    response.writeHead(204).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return Object.assign(receiver, {
    url: `http://127.0.0.1:${server.address().port}`,
    close: () => server.close().closeAllConnections(),
  });
}
