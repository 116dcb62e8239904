import assert from 'node:assert/strict';
import { alternate, LEAD, load, median, resultIn, SCORE, type Exchange } from '../load.js';
import type { Processes } from '../processes.js';
import { figure, type Row } from '../row.js';

const REVISION = '2026-07-28';

function scoreLead(): Exchange {
  const _meta = {
    'io.modelcontextprotocol/protocolVersion': REVISION,
    'io.modelcontextprotocol/clientCapabilities': {},
  };
  const params = { name: 'score-lead', arguments: LEAD, _meta };
  let id = 0;
  return {
    path: '/mcp',
    headers: {
      'content-type': 'application/json',
      accept: 'application/json, text/event-stream',
      'mcp-protocol-version': REVISION,
      'mcp-method': 'tools/call',
      'mcp-name': params.name,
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
  const warmed = async (kind: 'mcp' | 'mcp-sdk') => {
    const [server, exchange] = [await processes.server(kind), scoreLead()];
    await load(server, exchange, { ms: 3000 });
    return async () => (await load(server, exchange, { ms: 1000 })).perSecond;
  };
  const rates = await alternate(3, { ours: await warmed('mcp'), sdk: await warmed('mcp-sdk') });
  const [ours, sdk] = [median(rates.ours), median(rates.sdk)];
  return [
    {
      work: '`score-lead` over MCP, memory store',
      figures: `${figure(ours)} against ${figure(sdk)} calls/s`,
      value: ours / sdk,
      unit: '× MCP SDK',
      target: { atLeast: 1 },
    },
  ];
}
