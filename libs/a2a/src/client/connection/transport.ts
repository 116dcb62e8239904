import { AgentCard as SdkAgentCard, type StreamResponse, type Task as SdkTask } from '@a2a-js/sdk';
import {
  ClientFactory,
  JsonRpcTransportFactory,
  type RequestOptions,
  RestTransportFactory,
} from '@a2a-js/sdk/client';
import type { SendRequest, Task, TaskEvent } from '../../wire/types.js';
import type { Endpoint } from './endpoint.js';
import { fromSdkEvent, toSdkRequest } from './sdk-values.js';

export interface TransportOptions {
  headers: Record<string, string>;
  signal?: AbortSignal;
}

/** The operations of one binding and version, in 1.0 JSON. */
export interface Transport {
  send(request: SendRequest, options: TransportOptions): Promise<TaskEvent>;
  sendStreaming(request: SendRequest, options: TransportOptions): AsyncGenerator<TaskEvent, void>;
  subscribe(id: string, options: TransportOptions): AsyncGenerator<TaskEvent, void>;
  getTask(id: string, options: TransportOptions): Promise<Task>;
  cancel(id: string, options: TransportOptions): Promise<Task>;
}

export async function sdkTransport(endpoint: Endpoint, fetchImpl: typeof fetch): Promise<Transport> {
  const { protocolVersion, binding: protocolBinding } = endpoint;
  const card = SdkAgentCard.fromJSON({
    supportedInterfaces: [{ ...endpoint, protocolBinding }],
    capabilities: { streaming: true },
  });
  const settings = { fetchImpl, legacyCompat: { enabled: true } };
  const client = await new ClientFactory({
    transports: [new JsonRpcTransportFactory(settings), new RestTransportFactory(settings)],
    // A card in the SDK's typed form must not be read as JSON again.
    cardResolver: { resolve: () => Promise.resolve(card) },
  }).createFromUrl(endpoint.url);

  return {
    async send(request, options) {
      const value = await client.sendMessage(toSdkRequest(request, protocolVersion), forSdk(options));
      return fromSdkEvent({
        payload: 'messageId' in value ? { $case: 'message', value } : { $case: 'task', value },
      });
    },
    sendStreaming: (request, options) =>
      eventsOf(client.sendMessageStream(toSdkRequest(request, protocolVersion), forSdk(options))),
    subscribe: (id, options) => eventsOf(client.resubscribeTask({ id, tenant: '' }, forSdk(options))),
    getTask: async (id, options) => asTask(await client.getTask({ id, tenant: '' }, forSdk(options))),
    cancel: async (id, options) =>
      asTask(await client.cancelTask({ id, tenant: '', metadata: undefined }, forSdk(options))),
  };
}

function forSdk({ headers, signal }: TransportOptions): RequestOptions {
  return { signal, serviceParameters: headers };
}

async function* eventsOf(stream: AsyncIterable<StreamResponse>): AsyncGenerator<TaskEvent, void> {
  for await (const event of stream) yield fromSdkEvent(event);
}

function asTask(value: SdkTask): Task {
  return fromSdkEvent({ payload: { $case: 'task', value } }).task as Task;
}
