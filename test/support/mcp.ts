import { Client, StreamableHTTPClientTransport, type ElicitResult } from '@modelcontextprotocol/client';

export const REVISION = '2026-07-28';
export const WITH_TASKS = { extensions: { 'io.modelcontextprotocol/tasks': {} } };

type Headers = Record<string, string>;

export interface ClientSetup {
  era: '2025' | '2026';
  headers?: Headers;
  /** Plays the user. Without it, the client has no forms. */
  onForm?: (form: any) => ElicitResult | Promise<ElicitResult>;
}

/** The official client, connected. */
export async function mcpClient(url: string, { era, headers, onForm }: ClientSetup): Promise<Client> {
  const client = new Client(
    { name: 'test', version: '1.0.0' },
    {
      capabilities: onForm ? { elicitation: { form: {} } } : {},
      ...(era === '2026' && { versionNegotiation: { mode: { pin: REVISION } } }),
    },
  );
  if (onForm) client.setRequestHandler('elicitation/create', async ({ params }) => onForm(params));
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
  return client;
}

/** One request with nothing but `fetch`. Gives the last JSON-RPC message, with the HTTP `status` and `headers`. */
export async function mcpRpc(
  url: string,
  method: string,
  params: Record<string, unknown> = {},
  {
    era = '2026',
    headers,
    signal,
    capabilities = { elicitation: {} },
  }: { era?: ClientSetup['era']; headers?: Headers; signal?: AbortSignal; capabilities?: object } = {},
): Promise<any> {
  const _meta = {
    'io.modelcontextprotocol/protocolVersion': REVISION,
    'io.modelcontextprotocol/clientCapabilities': capabilities,
  };
  const modern = {
    'mcp-protocol-version': REVISION,
    'mcp-method': method,
    'mcp-name': String(params.name ?? params.taskId),
  };
  const id = method.startsWith('notifications/') ? undefined : 1;
  const response = await fetch(url, {
    method: 'POST',
    headers: {
      'content-type': 'application/json',
      accept: 'application/json, text/event-stream',
      ...(era === '2026' && modern),
      ...headers,
    },
    body: JSON.stringify({
      jsonrpc: '2.0',
      id,
      method,
      params: era === '2026' ? { _meta, ...params } : params,
    }),
    signal,
  });
  const text = await response.text();
  const json = text.startsWith('{')
    ? text
    : (text
        .match(/^data: .*/gm)
        ?.at(-1)
        ?.slice(6) ?? '{}');
  return { status: response.status, headers: response.headers, ...JSON.parse(json) };
}

/** The params that send a call again, with the user's response to the form that it gave. */
export function retryOf(name: string, { inputRequests, requestState }: any, response: object) {
  return { name, requestState, inputResponses: { [Object.keys(inputRequests)[0]!]: response } };
}

export function accept(content: object): ElicitResult {
  return { action: 'accept', content } as ElicitResult;
}

export function textOf(result: any): string {
  return result.content.flatMap((block: any) => block.text ?? []).join('\n');
}

/** The task's id, as a model would read it from a result that says how to go on. */
export function taskIdIn(result: any): string {
  return /"taskId": "([^"]+)"/.exec(textOf(result))![1]!;
}
