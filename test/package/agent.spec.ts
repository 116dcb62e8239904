import { Test } from '@nestjs/testing';
import { testClient } from 'nest-a2a/testing';
import { AppModule } from './app.module.js';

it('scores a lead', async () => {
  const app = (await Test.createTestingModule({ imports: [AppModule] }).compile()).createNestApplication();
  const reply = await testClient(app).send({ data: { company: 'Acme', estimatedValue: 5 } });
  await app.close();
  expect(reply.data).toEqual({ score: 20 });
});
