import { isJsonObject, type JsonValue } from '../../wire/json.js';
import { legacyEvent } from '../../wire/legacy/write-json.js';
import { protoEvent } from '../../wire/legacy/write-proto.js';
import { methodName } from '../../wire/methods.js';
import type { Part, ProtocolVersion, SendRequest } from '../../wire/types.js';
import { AgentCallError, excerpt } from '../errors.js';
import { type AgentHttp, errorIn, EVENT_STREAM, type HttpRequest } from './http.js';
import { unnestData } from './read-event.js';

/** Where requests go, and in what form. */
export interface Endpoint {
  url: string;
  binding: 'JSONRPC' | 'HTTP+JSON';
  protocolVersion: ProtocolVersion;
  tenant?: string;
}

/** One operation of the protocol, by its name in 1.0. */
export type Operation =
  | { method: 'SendMessage' | 'SendStreamingMessage'; params: SendRequest }
  | { method: 'GetTask' | 'CancelTask' | 'SubscribeToTask'; params: { id: string; message?: undefined } };

type Options = Pick<HttpRequest, 'headers' | 'signal' | 'parent'>;

const REST_ACTIONS = {
  SendMessage: ':send',
  SendStreamingMessage: ':stream',
  GetTask: '',
  CancelTask: ':cancel',
  SubscribeToTask: ':subscribe',
};

/** Speaks one binding and version at one address. Its results are for `readEvent` and `readTask`. */
export class Transport {
  private readonly url: URL;
  private lastId = 0;

  constructor(
    private readonly http: AgentHttp,
    readonly endpoint: Endpoint,
  ) {
    this.url = new URL(endpoint.url);
  }

  async result(operation: Operation, options: Options): Promise<unknown> {
    return this.resultIn(await this.http.text(this.request(operation, options, 'application/json')));
  }

  async *results(operation: Operation, options: Options): AsyncGenerator<unknown, void> {
    for await (const { event, data } of this.http.events(this.request(operation, options, EVENT_STREAM))) {
      yield this.resultIn(data, event === 'error');
    }
  }

  private request(
    operation: Operation,
    { headers: given, signal, parent }: Options,
    accept: string,
  ): HttpRequest {
    const { binding, protocolVersion: version, tenant } = this.endpoint;
    const headers = { ...given, accept, 'content-type': 'application/json', 'a2a-version': version };
    const { method, params } = operation;
    if (binding === 'JSONRPC') {
      const body = JSON.stringify({
        jsonrpc: '2.0',
        id: ++this.lastId,
        method: methodName({ operation: method, version }),
        params:
          version === '1.0'
            ? { ...params, tenant: tenant || undefined }
            : params.message
              ? legacyJson(params)
              : params,
      });
      return { method: 'POST', url: this.url, headers, body, signal, parent };
    }

    const prefix = version === '0.3' ? '/v1' : tenant ? `/${encodeURIComponent(tenant)}` : '';
    const resource = params.message ? 'message' : `tasks/${encodeURIComponent(params.id)}`;
    const url = new URL(this.url);
    url.pathname = `${url.pathname.replace(/\/+$/, '')}${prefix}/${resource}${REST_ACTIONS[method]}`;
    if (method === 'GetTask' || (method === 'SubscribeToTask' && version === '0.3')) {
      return { method: 'GET', url, headers, signal };
    }
    const body = params.message ? (version === '1.0' ? params : legacyProto(params)) : {};
    return { method: 'POST', url, headers, body: JSON.stringify(body), signal };
  }

  private resultIn(text: string, isError = false): unknown {
    const { binding, protocolVersion } = this.endpoint;
    const json = JSON.parse(text) as JsonValue;
    if (!isJsonObject(json)) throw new Error('it is not a JSON object');
    if (isError || json.error) {
      const details = errorIn(json);
      const code = details.code === undefined ? '' : ` with error ${details.code}`;
      const summary = `refused the request${code}: ${excerpt(details.text ?? text)}.`;
      throw new AgentCallError(this.http.agent, summary, { reason: 'refused', ...details });
    }
    if (binding === 'JSONRPC') return json.result;
    return protocolVersion === '0.3' ? unnestData(json) : json;
  }
}

function legacyJson({ message, metadata, configuration }: SendRequest): object {
  return {
    message: legacyEvent({ message }, false),
    metadata,
    // 0.2 demands the list of modes.
    configuration: { blocking: !configuration?.returnImmediately, acceptedOutputModes: [] },
  };
}

function legacyProto({ message, metadata, configuration }: SendRequest): object {
  // The first 0.3 servers refuse a file's name and a part's metadata, so metadata goes only where it has a meaning.
  const parts = message.parts.map((part): Part => {
    const mediaType = part.data === undefined ? part.mediaType : undefined;
    return { ...part, mediaType, filename: undefined };
  });
  const written = protoEvent({ message: { ...message, parts } }, false);
  return { ...written, metadata, configuration: { blocking: !configuration?.returnImmediately } };
}
