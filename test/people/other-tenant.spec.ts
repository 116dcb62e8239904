import { ForbiddenException } from '@nestjs/common';
import { handlerApp } from '../support/handler-app.js';

const agent = handlerApp({ identify: () => ({ id: 'rita', tenant: 'one' }) });

it("lets nobody of another tenant act on a task, though its question is its caller's", async () => {
  const { id } = await agent.run((task) => task.ask('Give up the deposit?'));
  const stranger = { by: { id: 'rita', tenant: 'two' } };
  await expect(agent.tasks.answer(id, 'yes', stranger)).rejects.toThrow(ForbiddenException);
  for (const action of ['cancel', 'retry', 'resume'] as const)
    await expect(agent.tasks[action](id, stranger)).rejects.toThrow(ForbiddenException);
  await agent.tasks.answer(id, 'no', { by: { id: 'rita', tenant: 'one' } });
  expect((await agent.ended(id)).status.state).toBe('TASK_STATE_COMPLETED');
});

it("does not take someone whose tenant is an object for the app's own staff", async () => {
  const { id } = await agent.run((task) => task.ask('Give up the deposit?'));
  const stranger = { by: { id: 'rita', tenant: { id: 'two' } as never } };
  await expect(agent.tasks.answer(id, 'yes', stranger)).rejects.toThrow('`tenant` that is no string');
  for (const action of ['cancel', 'retry', 'resume'] as const)
    await expect(agent.tasks[action](id, stranger)).rejects.toThrow('`tenant` that is no string');
});
