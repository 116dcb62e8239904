import type { AddressInfo, Server } from 'node:net';
import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ClientProxyFactory, MessagePattern, Payload, Transport } from '@nestjs/microservices';
import { IsInt } from 'class-validator';
import { A2aModule, AgentSkill, firstDataPart } from 'nest-a2a';
import { firstValueFrom } from 'rxjs';
import { startApp } from '../support/app.js';

class Pair {
  @IsInt() a!: number;
  @IsInt() b!: number;
}

@Controller()
class Sums {
  @MessagePattern('sum')
  @AgentSkill({ description: 'Adds two numbers.' })
  sum(@Payload() { a, b }: Pair) {
    return { sum: a + b };
  }
}

const TCP = { transport: Transport.TCP, options: { host: '127.0.0.1', port: 0 } } as const;

it('serves one method as a message pattern and as a skill, in a hybrid app', async () => {
  const app = await startApp({ controllers: [Sums], configure: (nest) => nest.connectMicroservice(TCP) });
  await app.app.startAllMicroservices();
  const { port } = app.app.getMicroservices()[0]!.unwrap<Server>().address() as AddressInfo;
  const client = ClientProxyFactory.create({ ...TCP, options: { ...TCP.options, port } });
  try {
    expect(await firstValueFrom(client.send('sum', { a: 1, b: 2 }))).toEqual({ sum: 3 });
    expect(firstDataPart((await app.send([{ data: { a: 1, b: 2 } }])).artifacts![0]!.parts)).toEqual({
      sum: 3,
    });
    expect((await app.send([{ data: { a: 1 } }])).status.state).toBe('TASK_STATE_INPUT_REQUIRED');
  } finally {
    await client.close();
    await app.close();
  }
});

it('says that a microservice alone serves no A2A', async () => {
  @Module({
    imports: [A2aModule.forRoot({ agents: [{ name: 'Sums', description: 'Adds.' }] })],
    controllers: [Sums],
  })
  class Root {}
  const logs: string[] = [];
  const log = (message: string) => logs.push(message);
  const app = await NestFactory.createMicroservice(Root, { ...TCP, logger: { log, warn: log, error: log } });
  await app.listen();
  await app.close();
  expect(logs).toContainEqual(expect.stringMatching(/no HTTP server.*connectMicroservice/));
});
