import { readFileSync } from 'node:fs';
import { createMCPClient } from '@ai-sdk/mcp';
import { Client as OldClient } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport as OldTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { Controller, Get, Module, NotFoundException, Param } from '@nestjs/common';
import { RouteSkill, type AgentOptions } from 'nest-a2a';
import { agents as sampleAgents } from '../../src/agents.js';
import { ordersAgent, OrdersModule } from '../../src/orders/orders.agent.js';
import { DiscountService } from '../../src/sales/discount.service.js';
import { salesAgent, SalesModule } from '../../src/sales/sales.agent.js';
import { startApp, type TestApp } from '../support/app.js';
import { accept, mcpClient, taskIdIn, textOf } from '../support/mcp.js';

/** The sample's guard refuses an unknown order before its route can say 404. */
@Controller('invoices')
class InvoicesController {
  @Get(':id')
  @RouteSkill({ description: 'Shows an invoice.' })
  getInvoice(@Param('id') id: string) {
    throw new NotFoundException(`There is no invoice ${id}.`);
  }
}

@Module({ controllers: [InvoicesController] })
class InvoicesModule {}

/** What the four clients can all do. */
interface Caller {
  list(): Promise<any[]>;
  call(name: string, args: object, onprogress?: (progress: any) => void): Promise<any>;
  close(): Promise<void>;
}

const forms: string[] = [];

async function official(url: string, era: '2025' | '2026'): Promise<Caller> {
  const onForm = ({ message }: any) => (forms.push(message), accept({ approved: true }));
  const client = await mcpClient(url, { era, onForm });
  return {
    list: async () => (await client.listTools()).tools,
    call: (name, args, onprogress) => client.callTool({ name, arguments: { ...args } }, { onprogress }),
    close: () => client.close(),
  };
}

const CLIENTS: Record<string, (url: string) => Promise<Caller>> = {
  'the official client in 2026': (url) => official(url, '2026'),
  'the official client in 2025': (url) => official(url, '2025'),
  async 'the 1.x client'(url) {
    const client = new OldClient({ name: 'test', version: '1.0.0' });
    await client.connect(new OldTransport(new URL(url)));
    return {
      list: async () => (await client.listTools()).tools,
      call: (name, args, onprogress) =>
        client.callTool({ name, arguments: { ...args } }, undefined, { onprogress }),
      close: () => client.close(),
    };
  },
  async '@ai-sdk/mcp'(url) {
    const client = await createMCPClient({ transport: { type: 'http', url } });
    const tools: Record<string, any> = await client.tools();
    return {
      list: async () => (await client.listTools()).tools,
      call: (name, args) => tools[name].execute(args, { toolCallId: 'call', messages: [] }),
      close: () => client.close(),
    };
  },
};

const lead = { leadId: 'L-1', company: 'Acme', industry: 'logistics', estimatedValue: 100_000_000 };
const csv = readFileSync('src/sales/leads.csv', 'utf8');
const asFiles = (text: string) => ({ files: [{ name: 'leads.csv', mediaType: 'text/csv', text }] });

let app: TestApp;

beforeAll(async () => {
  const served = ({ name }: AgentOptions) => sampleAgents.find((agent) => agent.name === name)!;
  const agents = [served(salesAgent), { ...served(ordersAgent), include: [OrdersModule, InvoicesModule] }];
  app = await startApp({ imports: [SalesModule, OrdersModule, InvoicesModule], options: { agents } });
});
afterAll(() => app.close());

describe.each(Object.entries(CLIENTS))('with the sample, %s', (name, connect) => {
  let sales: Caller;
  let orders: Caller;
  let listed: any[][];

  beforeAll(async () => {
    sales = await connect(`${app.origin}${salesAgent.path}/mcp`);
    orders = await connect(`${app.origin}${ordersAgent.path}/mcp`);
    listed = [await sales.list(), await orders.list()];
  });
  afterAll(() => Promise.all([sales.close(), orders.close()]));

  it('lists the tools, and which only read', () => {
    const [ofSales, ofOrders] = listed as [any[], any[]];
    expect(ofSales.map((tool) => tool.name)).toEqual([
      'score-lead',
      'score-leads',
      'import-leads',
      'approve-discount',
      'continue-task',
    ]);
    const readOnly = ofOrders.filter((tool) => tool.annotations?.readOnlyHint).map((tool) => tool.name);
    expect(new Set(readOnly)).toEqual(new Set(['get-invoice', 'get-order', 'list-orders']));
  });

  it('scores a lead, and a list of them', async () => {
    const score = { leadId: 'L-1', score: 55, recommendation: 'nurture' };
    expect((await sales.call('score-lead', lead)).structuredContent).toEqual(score);
    expect((await sales.call('score-leads', { data: [lead, lead] })).structuredContent).toEqual({
      results: [score, score],
    });
  });

  it('imports a CSV file and gets its file back', async () => {
    const { content, isError } = await sales.call('import-leads', asFiles(csv));
    expect(isError).toBeFalsy();
    expect(content.at(-1).resource).toEqual({
      uri: expect.stringMatching(/scored-leads\.csv$/),
      mimeType: 'text/csv',
      text: expect.stringMatching(/^L-1024,.*81/m),
    });
  });

  // That client has no way to ask for progress, or to hear it.
  if (name !== '@ai-sdk/mcp') {
    it('sees progress', async () => {
      const rows = Array.from({ length: 5000 }, (_, index) => `L-${index},Acme,retail,1`);
      const heard: string[] = [];
      const file = asFiles(['leadId,company,industry,estimatedValue', ...rows].join('\n'));
      await sales.call('import-leads', file, ({ message }) => heard.push(message));
      expect(heard).toContain('Read 5000 rows.');
    });
  }

  it("calls a route, and gets a route's 404 as an error", async () => {
    expect((await orders.call('get-order', { id: 1041 })).structuredContent).toMatchObject({ id: 1041 });
    expect((await orders.call('list-orders', {})).structuredContent).toMatchObject({ total: 4 });
    const missing = await orders.call('get-invoice', { id: '7' });
    expect([missing.isError, textOf(missing)]).toEqual([true, expect.stringMatching(/no invoice 7[^]*404/)]);
    await expect(orders.call('get-order', { id: 2001 })).rejects.toThrow(
      'You have no order with this number.',
    );
  });

  it('approves a discount', async () => {
    const reserve = jest.spyOn(app.app.get(DiscountService), 'reserve').mockClear();
    let result = await sales.call('approve-discount', { leadId: 'L-1', percent: 25 });
    const hasForms = name.endsWith('2026');
    expect(hasForms ? forms.join() : textOf(result)).toMatch(/^Approve 25% off for L-1\?/);
    if (!hasForms)
      result = await sales.call('continue-task', { taskId: taskIdIn(result), answer: { approved: true } });
    expect(result.structuredContent).toMatchObject({ percent: 25, status: 'confirmed' });
    expect(reserve).toHaveBeenCalledTimes(1);
  });
});
