import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { alternate, LEAD, load, median, resultIn, SCORE, type Exchange } from '../load.js';
import type { Processes } from '../processes.js';
import { figure, type Row } from '../row.js';

/** Enough for the compiler to settle, and for the memory store to be full and evicting. */
const WARM_UP_CALLS = 15_000;

function scoreLead(revision: '2026-07-28' | '2025-11-25'): Exchange {
  const isModern = revision === '2026-07-28';
  const _meta = {
    'io.modelcontextprotocol/protocolVersion': revision,
    'io.modelcontextprotocol/clientCapabilities': {},
  };
  const params = { name: 'score-lead', arguments: LEAD, ...(isModern && { _meta }) };
  let id = 0;
  return {
    path: '/mcp',
    headers: {
      'content-type': 'application/json',
      accept: 'application/json, text/event-stream',
      'mcp-protocol-version': revision,
      ...(isModern
        ? { 'mcp-method': 'tools/call', 'mcp-name': params.name }
        : { 'mcp-session-id': randomUUID() }),
    },
    body: () => JSON.stringify({ jsonrpc: '2.0', id: ++id, method: 'tools/call', params }),
    check(answer) {
      const { structuredContent } = resultIn<{ structuredContent: object }>(
        answer.slice(answer.indexOf('{')),
      );
      assert.equal(JSON.stringify(structuredContent), SCORE);
    },
  };
}

export async function mcp(processes: Processes): Promise<Row[]> {
  const rows: Row[] = [];
  for (const revision of ['2026-07-28', '2025-11-25'] as const) {
    const warmed = async (kind: 'mcp' | 'mcp-sdk') => {
      const [server, exchange] = [await processes.server(kind), scoreLead(revision)];
      await load(server, exchange, { calls: WARM_UP_CALLS });
      return async () => (await load(server, exchange, { ms: 2000 })).perSecond;
    };
    const rates = await alternate(7, { ours: await warmed('mcp'), sdk: await warmed('mcp-sdk') });
    const [ours, sdk] = [median(rates.ours), median(rates.sdk)];
    rows.push({
      work: `\`score-lead\` over MCP ${revision}, memory store`,
      figures: `${figure(ours)} against ${figure(sdk)} calls/s`,
      value: ours / sdk,
      unit: '× MCP SDK',
      target: { atLeast: 1 },
    });
    await processes.close();
  }
  return rows;
}
