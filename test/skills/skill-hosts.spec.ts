import { Controller, Scope } from '@nestjs/common';
import { REQUEST } from '@nestjs/core';
import { AgentSkill, Emits } from 'nest-a2a';
import { startApp, type TestApp } from '../support/app.js';

const described = { description: 'For tests.' };

class Greeter {
  constructor(private readonly name: string) {}

  @AgentSkill(described)
  greet() {
    return `Hello, ${this.name}.`;
  }
}

@Controller()
class Bytes {
  @AgentSkill(described)
  bytes() {
    return Buffer.from('abc');
  }

  @AgentSkill(described)
  @Emits('file', { mediaType: 'application/pdf' })
  pdf() {
    return Buffer.from('abc');
  }
}

let app: TestApp;
beforeAll(async () => {
  const useFactory = ({ headers }: any) => new Greeter(headers['x-name']);
  app = await startApp({
    controllers: [Bytes],
    providers: [{ provide: Greeter, scope: Scope.REQUEST, inject: [REQUEST], useFactory }],
  });
});
afterAll(() => app.close());

const resultOf = async (skillId: string, headers?: Record<string, string>) =>
  (await app.send([{ data: {} }], { skillId, headers })).artifacts?.[0]?.parts;

it('finds the skills of a request-scoped factory, and makes one for each request', async () => {
  for (const name of ['Ana', 'Ben'])
    expect(await resultOf('greet', { 'x-name': name })).toEqual([{ text: `Hello, ${name}.` }]);
});

it('sends a returned Buffer as a file', async () => {
  expect(await resultOf('bytes')).toEqual([{ raw: btoa('abc'), mediaType: 'application/octet-stream' }]);
  expect(await resultOf('pdf')).toEqual([{ raw: btoa('abc'), mediaType: 'application/pdf' }]);
});
