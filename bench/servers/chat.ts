import 'reflect-metadata';
import type { Server, ServerResponse } from 'node:http';
import { Body, Controller, Module, Post, Res } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { convertToModelMessages, streamText, type UIMessage } from 'ai';
import { A2aModule, AgentSkill, CurrentTask, TaskContext } from 'nest-a2a';
import { chatBinding, runAgent } from 'nest-a2a/ai';
import { sqliteStore } from 'nest-a2a/sqlite';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { chunkText } from './chunks.js';
import { announce } from './host.js';

const { chunks, sqlite } = JSON.parse(process.argv[2]!) as { chunks: number; sqlite?: string };

const frame = (choice: object): Uint8Array =>
  Buffer.from(`data: ${JSON.stringify({ choices: [choice] })}\n\n`);
const frames = [
  ...Array.from({ length: chunks }, (_, index) => frame({ delta: { content: chunkText(index, 8) } })),
  frame({ delta: {}, finish_reason: 'stop' }),
];

/** A frame for each turn of the event loop, as from a socket, so that neither side can send them all as one. */
function answer(): Promise<Response> {
  const rest = frames.values();
  const body = new ReadableStream<Uint8Array>({
    async pull(out) {
      await new Promise(setImmediate);
      const { value } = rest.next();
      return value ? out.enqueue(value) : out.close();
    },
  });
  return Promise.resolve(new Response(body, { headers: { 'content-type': 'text/event-stream' } }));
}

const model = createOpenAICompatible({ name: 'scripted', baseURL: 'http://127.0.0.1', fetch: answer })('any');

@Controller()
class ChatController {
  @AgentSkill({ description: 'Answers.' })
  help(@CurrentTask() task: TaskContext) {
    return runAgent({ model }, task);
  }

  @Post('bare')
  async bare(@Body('messages') messages: UIMessage[], @Res() reply: { raw: ServerResponse }) {
    void streamText({
      model,
      messages: await convertToModelMessages(messages),
    }).pipeUIMessageStreamToResponse(reply.raw);
  }
}

const agents = [{ name: 'Chat', description: 'Answers.', chat: chatBinding() }];

@Module({
  imports: [A2aModule.forRoot({ agents, store: sqlite ? sqliteStore({ path: sqlite }) : undefined })],
  controllers: [ChatController],
})
class ChatModule {}

const app = await NestFactory.create(ChatModule, new FastifyAdapter(), { logger: ['error'] });
await app.listen(0, '127.0.0.1');
announce(app.getHttpServer() as Server);
