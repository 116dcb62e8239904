import { randomUUID } from 'node:crypto';
import type { INestApplication } from '@nestjs/common';
import { firstDataPart, type AgentOptions, type Part } from 'nest-a2a';
import { chatBinding } from 'nest-a2a/ai';
import { mcpBinding } from 'nest-a2a/mcp';
import type { AppSetup } from './app.js';
import { BINDINGS, OfficialClient, outcomeOf, startOnAllBindings, type Binding } from './bindings.js';
import { mcpRpc } from './mcp.js';

export const EVERY_BINDING = [...BINDINGS, 'MCP', 'chat'] as const;

type Headers = Record<string, string>;

/** `outcome` is `'completed'`, `'invalid'` (a question or an error), `'failed'`, or the HTTP status of a refusal. */
export interface Called {
  outcome: string | number;
  json?: unknown;
}

const OUTCOMES: Record<string, string | number> = {
  TASK_STATE_COMPLETED: 'completed',
  TASK_STATE_INPUT_REQUIRED: 'invalid',
  TASK_STATE_FAILED: 'failed',
  INVALID_PARAMS: 'invalid',
  UNAUTHENTICATED: 401,
  PERMISSION_DENIED: 403,
};

export type EveryBinding = Awaited<ReturnType<typeof startOnEveryBinding>>;

/** An app whose agent is served in all five ways, and one way to call it in each. `cardHeaders` let a client read the card. */
export async function startOnEveryBinding(setup: AppSetup, mcpPath = '/a2a/mcp', cardHeaders: Headers = {}) {
  // A chat's message cannot name its skill, so each skill has a chat, beside the MCP path.
  const chatPath = (skillId: string) => mcpPath.replace(/mcp$/, `chat-${skillId}`);
  const chat: AgentOptions['chat'] = {
    protocol: 'chat',
    sites: (served) =>
      served.agent.skills.firsts.flatMap(({ id }) =>
        chatBinding({ path: chatPath(id), skillId: id }).sites(served),
      ),
  };
  const app = await startOnAllBindings({
    ...setup,
    agent: { mcp: mcpBinding({ path: mcpPath }), chat, ...setup.agent },
  });
  const card = await (
    await fetch(`${app.url}/.well-known/agent-card.json`, {
      headers: { 'a2a-version': '1.0', ...cardHeaders },
    })
  ).json();
  const clients = new Map<Binding, OfficialClient>();
  for (const binding of BINDINGS) clients.set(binding, await OfficialClient.forCard(card, binding));
  const client = (binding: Binding, headers: Headers = {}) => clients.get(binding)!.with(headers);

  async function call(
    binding: (typeof EVERY_BINDING)[number],
    skillId: string,
    data: object,
    headers: Headers = {},
    files: Part[] = [],
  ): Promise<Called> {
    if (binding === 'chat') return overChat(app.origin + chatPath(skillId), data, headers, files);
    if (binding === 'MCP') {
      const { status, result } = await mcpRpc(
        app.origin + mcpPath,
        'tools/call',
        { name: skillId, arguments: data },
        { headers },
      );
      if (status !== 200) return { outcome: status };
      if (result && !result.isError) return { outcome: 'completed', json: result.structuredContent };
      return { outcome: !result || /not valid/.test(JSON.stringify(result)) ? 'invalid' : 'failed' };
    }
    const sending = client(binding, headers).send(skillId, [{ data } as Part, ...files]);
    const reason = await outcomeOf(sending).catch(
      (error) => OUTCOMES_BY_STATUS.exec(error.message)?.[0] ?? error.message,
    );
    if (reason !== 'ok') return { outcome: OUTCOMES[reason] ?? (Number(reason) || reason) };
    const { status, artifacts } = await sending;
    return { outcome: OUTCOMES[status.state]!, json: firstDataPart(artifacts?.[0]?.parts ?? []) };
  }

  async function close() {
    for (const one of clients.values()) one.close();
    await app.close();
  }
  return { ...app, client, call, close };
}

async function overChat(url: string, data: object, headers: Headers, files: Part[]): Promise<Called> {
  const parts = [
    { type: 'data-input', data },
    ...files.map(({ raw, ...file }) => ({
      type: 'file',
      ...file,
      url: `data:${file.mediaType};base64,${raw}`,
    })),
  ];
  const response = await fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...headers },
    body: JSON.stringify({ id: randomUUID(), messages: [{ id: 'm', role: 'user', parts }] }),
  });
  const text = await response.text();
  if (!response.ok) return { outcome: response.status === 400 ? 'invalid' : response.status };
  const chunks = [...text.matchAll(/^data: (\{.*)$/gm)].map(([, json]) => JSON.parse(json!));
  const { state } = chunks.at(-1).messageMetadata;
  return {
    outcome: OUTCOMES[state] ?? state,
    json: chunks.find(({ type }) => type === 'data-artifact')?.data,
  };
}

/** Middleware on the caller's own request answers in its own words, which a client reports with the status. */
const OUTCOMES_BY_STATUS = /\b40[13]\b/;

export const fastifyOf = (app: INestApplication) => app.getHttpAdapter().getInstance();
