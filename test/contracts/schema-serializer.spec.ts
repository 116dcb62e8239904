import {
  Controller,
  SerializeOptions,
  StandardSchemaSerializerInterceptor,
  UseInterceptors,
} from '@nestjs/common';
import { AgentSkill, Emits } from 'nest-a2a';
import { z } from 'zod';
import { startApp, type TestApp } from '../support/app.js';

const described = { description: 'For tests.' };
const Price = z.object({
  cents: z
    .number()
    .transform((euros) => euros * 100)
    .pipe(z.number()),
});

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

let app: TestApp;
beforeAll(async () => (app = await startApp({ controllers: [Skills] })));
afterAll(() => app.close());

it.each([
  ['price', { cents: 200 }],
  ['prices', [{ cents: 200 }]],
  ['other', { cents: 200 }],
])('converts the result of %s once, beside StandardSchemaSerializerInterceptor', async (skillId, data) => {
  const { artifacts } = await app.send([{ data: {} }], { skillId });
  expect(artifacts?.[0]?.parts).toMatchObject([{ data }]);
});
