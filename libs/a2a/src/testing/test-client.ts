import type { Server } from 'node:http';
import type { INestApplication } from '@nestjs/common';
import type { AgentClient } from '../client/agent-client.js';
import type { AgentHeaders } from '../client/options.js';
import { PeerClient } from '../client/peer-client.js';
import { RemotePeer } from '../client/remote-peer.js';
import { A2A_OPTIONS, type ResolvedOptions } from '../options.js';
import { checkKnown } from '../platform/settings/known-options.js';

/** Options of `testClient`. */
export interface TestClientOptions {
  /** Which of the app's agents to call. By default its primary one. */
  agentId?: string;
  /** Sent with every request, so the app's guards see them. */
  headers?: AgentHeaders;
}

type Agent = ResolvedOptions['agents'][number];

const LOOPBACK: Record<string, string> = { '0.0.0.0': '127.0.0.1', '::': '127.0.0.1', '::1': '[::1]' };

const starting = new WeakMap<Server, Promise<unknown>>();

/**
 * A client for one of the app's agents, through its real HTTP stack. On first use, an app that is not
 * listening starts to, on a free loopback port, until `app.close()`.
 *
 * @example
 * ```ts
 * const { data } = await testClient(app, { headers }).send({ data: lead }, { skillId: 'score-lead' });
 * ```
 */
export function testClient(app: INestApplication, options: TestClientOptions = {}): AgentClient {
  checkKnown(options, { agentId: true, headers: true }, 'testClient');
  const { agentId, headers } = options;
  const { id, path } = chooseAgent(app.get<ResolvedOptions>(A2A_OPTIONS).agents, agentId);
  const url = async (): Promise<string> => (await originOf(app)) + path;
  // With `publicUrl` set, the card gives the address of the deployed app.
  return new PeerClient(new RemotePeer({ name: id, url, headers }, true));
}

function chooseAgent(agents: Agent[], agentId: string | undefined): Agent {
  const agent =
    agentId === undefined
      ? agents.find(({ primary }) => primary || agents.length === 1)
      : agents.find(({ id }) => id === agentId);
  if (agent) return agent;
  const problem = agentId === undefined ? 'no primary agent' : `no agent "${agentId}"`;
  const known = agents.map(({ id }) => `"${id}"`).join(', ');
  throw new Error(`The app has ${problem}. Give testClient one of these as agentId: ${known}.`);
}

async function originOf(app: INestApplication): Promise<string> {
  const server = app.getHttpServer() as Server;
  if (!server.listening && !starting.has(server)) starting.set(server, app.listen(0, '127.0.0.1'));
  await starting.get(server);

  const bound = server.address();
  if (bound === null) throw new Error('The app of this testClient has been closed.');
  if (typeof bound !== 'string') {
    const host = bound.address.startsWith('127.') ? bound.address : LOOPBACK[bound.address];
    if (host) return `http://${host}:${bound.port}`;
  }
  const where = typeof bound === 'string' ? bound : bound.address;
  throw new Error(
    `testClient calls only loopback ports, and the app listens on ${where}. Leave out app.listen().`,
  );
}
