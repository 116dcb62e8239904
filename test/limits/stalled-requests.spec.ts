import { once } from 'node:events';
import type { Server } from 'node:http';
import { connect, type Socket } from 'node:net';
import { Body, Controller, Post } from '@nestjs/common';
import { AgentSkill } from 'nest-a2a';
import { ADAPTERS, startApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';

@Controller()
class Skills {
  @AgentSkill({ description: 'Answers.' })
  ping() {
    return 'pong';
  }

  @Post('own')
  own(@Body() body: object) {
    return body;
  }
}

const post = (path: string, framing: string) =>
  `POST ${path} HTTP/1.1\r\nhost: a\r\nconnection: close\r\ncontent-type: application/json\r\n${framing}\r\n\r\n`;

const STALLED = [
  `${post('/a2a', 'content-length: 1000')}{"jsonrpc"`,
  `${post('/a2a/message:send', 'content-length: 1000000')}${' '.repeat(10_000)}`,
  `${post('/a2a', 'transfer-encoding: chunked')}5\r\n{"jso\r\n`,
  `${post('/a2a', 'content-length: 99000000').replace('close', 'keep-alive')}{`,
  'POST /a2a HTTP/1.1\r\nhost',
];

it.each(ADAPTERS)(
  "closes in spite of requests that have stalled, and waits for the app's own, on %s",
  async (adapter) => {
    const { app, origin } = await startApp({ adapter, controllers: [Skills] });
    const accepted: Socket[] = [];
    (app.getHttpServer() as Server).on('connection', (socket) => accepted.push(socket));
    const begin = (text: string) => {
      const socket = connect(Number(new URL(origin).port), '127.0.0.1').on('error', () => undefined);
      socket.write(text);
      return socket;
    };
    const cut = STALLED.map((text) => new Promise((resolve) => begin(text).resume().on('close', resolve)));
    const own = begin(`${post('/own', 'content-length: 7')}{"a"`);
    await eventually(() =>
      expect(accepted.filter(({ bytesRead }) => bytesRead > 0)).toHaveLength(STALLED.length + 1),
    );

    const closing = app.close();
    await Promise.all(cut);
    own.write(':1}');
    expect(String(await once(own, 'data'))).toMatch(/^HTTP\/1.1 201/);
    await closing;
  },
);
