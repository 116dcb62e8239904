import type { IncomingMessage, ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { loopbackServer, type LoopbackServer } from './loopback-server.js';

export interface ScriptedPeer extends LoopbackServer {
  /** The body of each request but the card's. */
  calls: any[];
}

/** A script gives a JSON-RPC result, `{ error }`, or a list of results to stream. Or it writes the response itself. */
export type Script = (rpc: any, response: ServerResponse, request: IncomingMessage) => unknown;

/** A 0.3 card that has what the specification demands. */
export function legacyCard(url: string, fields: object = {}): object {
  return {
    name: 'Ferry',
    description: 'Knows the timetable.',
    version: '1',
    protocolVersion: '0.3.0',
    url,
    capabilities: {},
    defaultInputModes: ['application/json'],
    defaultOutputModes: ['text/plain'],
    skills: [{ id: 'next', name: 'Next', description: 'The next ferry.', tags: [] }],
    ...fields,
  };
}

export function legacyMessage(role: 'agent' | 'user', ...parts: (string | object)[]): object {
  return { kind: 'message', messageId: `m-${JSON.stringify(parts).length}`, role, parts: legacyParts(parts) };
}

export function legacyParts(parts: (string | object)[]): object[] {
  return parts.map((part) =>
    typeof part === 'string'
      ? { kind: 'text', text: part }
      : { kind: 'text' in part ? 'text' : 'data', ...part },
  );
}

export function legacyTask(state: string, fields: object = {}, status: object = {}): object {
  return { kind: 'task', id: 't-1', contextId: 'c-1', status: { state, ...status }, ...fields };
}

/** An agent that is not this library, and says what its script does. */
export async function scriptedPeer(
  cardFor: (url: string) => object,
  script: Script,
  cardPath = '/.well-known/agent-card.json',
): Promise<ScriptedPeer> {
  const calls: any[] = [];
  const json = { 'content-type': 'application/json' };
  const server = await loopbackServer((request, response) => {
    if (request.url === cardPath)
      return void response.writeHead(200, json).end(JSON.stringify(cardFor(server.url)));
    if (request.url?.includes('.well-known')) return void response.writeHead(404).end();
    void text(request).then(async (body) => {
      const rpc = body ? JSON.parse(body) : {};
      calls.push(rpc);
      const result: any = await script(rpc, response, request);
      const write = (each: any): string =>
        JSON.stringify(
          rpc.jsonrpc ? { jsonrpc: '2.0', id: rpc.id, ...(each.error ? each : { result: each }) } : each,
        );
      if (Array.isArray(result)) {
        response.writeHead(200, { 'content-type': 'text/event-stream' });
        response.end(result.map((each) => `data: ${write(each)}\n\n`).join(''));
      } else if (result && result !== response) response.writeHead(200, json).end(write(result));
    });
  });
  return { ...server, calls };
}
