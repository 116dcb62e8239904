import { Controller } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { MockLanguageModelV3 } from 'ai/test';
import { IsInt } from 'class-validator';
import { A2aModule, AgentSkill, DataPart } from 'nest-a2a';
import { ModelRouter } from 'nest-a2a/ai';
import { mcpBinding } from 'nest-a2a/mcp';
import { sqliteStore } from 'nest-a2a/sqlite';
import { testClient } from 'nest-a2a/testing';

class Order {
  @IsInt() id!: number;
}

@Controller()
class OrdersController {
  @AgentSkill({ description: 'Finds an order.' })
  find(@DataPart() { id }: Order): string {
    return `Order ${id}`;
  }

  @AgentSkill({ description: 'Cancels an order.' })
  cancel(@DataPart() { id }: Order): string {
    return `Canceled ${id}`;
  }
}

const model = new MockLanguageModelV3({
  doGenerate: {
    content: [{ type: 'tool-call', toolCallId: '1', toolName: 'find', input: '{"id":7}' }],
    finishReason: { unified: 'tool-calls', raw: undefined },
    usage: {
      inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
      outputTokens: { total: 1, text: 1, reasoning: 0 },
    },
    warnings: [],
  },
});

it('reads words with a model, and keeps the task in SQLite', async () => {
  const a2a = A2aModule.forRoot({
    agents: [
      { name: 'Orders', description: 'Knows orders.', router: new ModelRouter({ model }), mcp: mcpBinding() },
    ],
    store: sqliteStore({ path: ':memory:' }),
  });
  const module = await Test.createTestingModule({
    imports: [a2a],
    controllers: [OrdersController],
  }).compile();
  const app = module.createNestApplication();
  const reply = await testClient(app)
    .send('Where is order 7?')
    .finally(() => app.close());
  expect(reply.text).toBe('Order 7');
}, 60_000);
