// The app that wrote the `*-secrets.sql` dumps, whose tasks each lack something: a secret, or the answer to a request.
// They are replayed against it, so a handler here never changes its steps, questions or waits.
import { Controller } from '@nestjs/common';
import { AgentSkill, CurrentTask, DataPart, TaskContext } from 'nest-a2a';
import { z } from 'zod';
import { startApp, type TestApp } from '../app.js';
import type { World } from './shop.js';

const Code = z.object({ code: z.string().meta({ writeOnly: true }) });
const Login = z.object({ user: z.string(), password: z.string(), shop: z.string().optional() });

export async function startSecrets(world: Pick<World, 'work' | 'store'>): Promise<TestApp> {
  @Controller()
  class Secrets {
    @AgentSkill({ description: 'Has used a one-time code.' })
    async spent(@CurrentTask() task: TaskContext) {
      const given = await task.ask('Code?', Code);
      const verified = await task.step('verify', () => world.work(task.contextId, 'verify', given.code));
      await task.waitFor('due');
      return verified;
    }

    @AgentSkill({ description: 'Asks again for the secrets of its input and of an answer.' })
    async both(@DataPart(Login) login: z.infer<typeof Login>, @CurrentTask() task: TaskContext) {
      const { code } = await task.ask('Code?', Code);
      return `${login.user} ${login.password} ${code}`;
    }

    @AgentSkill({ description: 'Has a commit that returned after its request had broken down.' })
    broken(@CurrentTask() task: TaskContext) {
      return task.step('pay', () => world.work(task.contextId, 'pay', ''), { commit: true });
    }
  }

  return startApp({
    controllers: [Secrets],
    agent: { name: 'Secrets' },
    options: { store: world.store, retention: { finishedMs: Infinity, waitingMs: Infinity } },
  });
}
