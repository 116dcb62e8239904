import {
  Controller,
  Scope,
  SerializeOptions,
  StandardSchemaSerializerInterceptor,
  UseInterceptors,
} from '@nestjs/common';
import { REQUEST } from '@nestjs/core';
import { AgentSkill, Emits } from 'nest-a2a';
import { z } from 'zod';
import { startApp, type TestApp } from './support/app.js';

const described = { description: 'For tests.' };
const Price = z.object({
  cents: z
    .number()
    .transform((euros) => euros * 100)
    .pipe(z.number()),
});

class Greeter {
  constructor(private readonly name: string) {}

  @AgentSkill(described)
  greet() {
    return `Hello, ${this.name}.`;
  }
}

@Controller()
@UseInterceptors(StandardSchemaSerializerInterceptor)
class Skills {
  @AgentSkill(described)
  @SerializeOptions({ schema: Price })
  @Emits('data', Price)
  price() {
    return { cents: 2 };
  }

  @AgentSkill(described)
  @SerializeOptions({ schema: Price })
  @Emits('data', z.array(Price))
  prices() {
    return [{ cents: 2 }];
  }

  @AgentSkill(described)
  @SerializeOptions({ schema: Price })
  @Emits('data', z.object({ cents: z.number() }))
  other() {
    return { cents: 2 };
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
    controllers: [Skills, Bytes],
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

it.each([
  ['price', { cents: 200 }],
  ['prices', [{ cents: 200 }]],
  ['other', { cents: 200 }],
])('converts the result of %s once, beside StandardSchemaSerializerInterceptor', async (skillId, data) => {
  expect(await resultOf(skillId)).toMatchObject([{ data }]);
});

it('sends a returned Buffer as a file', async () => {
  expect(await resultOf('bytes')).toEqual([{ raw: btoa('abc'), mediaType: 'application/octet-stream' }]);
  expect(await resultOf('pdf')).toEqual([{ raw: btoa('abc'), mediaType: 'application/pdf' }]);
});
