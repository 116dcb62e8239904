// The entry points for models, MCP and S3, in one app. It is compiled only once their peers are installed.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { S3Client } from '@aws-sdk/client-s3';
import { Controller, Module, StreamableFile } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { MockLanguageModelV3 } from 'ai/test';
import { IsInt } from 'class-validator';
import { A2aModule, AgentSkill, DataPart, Emits } from 'nest-a2a';
import { ModelRouter } from 'nest-a2a/ai';
import { mcpBinding } from 'nest-a2a/mcp';
import { s3Storage } from 'nest-a2a/s3';

class Order {
  @IsInt() id!: number;
}

@Controller()
class OrdersController {
  @AgentSkill({ description: 'Finds an order.' })
  @Emits('data', Order)
  find(@DataPart() order: Order): Order {
    return order;
  }

  @AgentSkill({ description: 'Writes the invoice of an order.' })
  @Emits('file')
  invoice(@DataPart() { id }: Order): StreamableFile {
    return new StreamableFile(Buffer.from(`Invoice ${id}`));
  }
}

const model = new MockLanguageModelV3({
  doGenerate: {
    content: [{ type: 'tool-call', toolCallId: '1', toolName: 'invoice', input: '{"id":7}' }],
    finishReason: { unified: 'tool-calls', raw: undefined },
    usage: {
      inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
      outputTokens: { total: 1, text: 1, reasoning: 0 },
    },
    warnings: [],
  },
});

const objects = new Map<string, Buffer>();
const bucket = createServer(async (request, response) => {
  const [key = ''] = request.url!.split('?');
  if (request.method === 'PUT') objects.set(key, await buffer(request));
  else response.setHeader('content-length', objects.get(key)?.length ?? 0);
  response.end(request.method === 'GET' ? objects.get(key) : undefined);
});

async function post(url: string, method: string, params: object): Promise<string> {
  const response = await fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json', accept: 'application/json, text/event-stream' },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method, params }),
  });
  return response.text();
}

async function check(): Promise<void> {
  await once(bucket.listen(0, '127.0.0.1'), 'listening');
  const client = new S3Client({
    endpoint: `http://127.0.0.1:${(bucket.address() as AddressInfo).port}`,
    region: 'us-east-1',
    credentials: { accessKeyId: 'key', secretAccessKey: 'secret' },
    forcePathStyle: true,
  });
  const router = new ModelRouter({ model });
  const a2a = A2aModule.forRoot({
    agents: [{ name: 'Orders', description: 'Knows orders.', router, mcp: mcpBinding() }],
    publicUrl: 'https://agents.example.com',
    files: { storage: s3Storage({ client, bucket: 'files' }), inlineBytes: 1 },
  });

  @Module({ imports: [a2a], controllers: [OrdersController] })
  class OrdersModule {}

  const app = await NestFactory.create(OrdersModule, { logger: ['error'] });
  await app.listen(0, '127.0.0.1');
  const origin = await app.getUrl();

  const called = await post(`${origin}/a2a/mcp`, 'tools/call', { name: 'find', arguments: { id: 3 } });
  assert.match(called, /"structuredContent":\{"id":3\}/);

  const message = { messageId: 'm', role: 'ROLE_USER', parts: [{ text: 'The invoice of order 7, please' }] };
  const { task } = JSON.parse(await post(`${origin}/a2a`, 'SendMessage', { message })).result;
  const file = await fetch(origin + new URL(task.artifacts[0].parts[0].url).pathname);
  assert.equal(await file.text(), 'Invoice 7');
  assert.ok([...objects.values()].map(String).includes('Invoice 7'));

  await app.close();
  client.destroy();
  bucket.close();
}

void check();
