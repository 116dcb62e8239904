import { text } from 'node:stream/consumers';
import { Controller, UseGuards } from '@nestjs/common';
import { AgentSkill } from 'nest-a2a';
import { collect, startApp, type TestApp } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { loopbackServer, type LoopbackServer } from '../support/loopback-server.js';

const description = 'Tells a secret.';
const signIn = {
  canActivate(context: any) {
    const request = context.switchToHttp().getRequest();
    request.user = request.headers['x-user'] && { id: request.headers['x-user'] };
    return Boolean(request.user);
  },
};
const hasKey = { canActivate: (context: any) => 'x-user' in context.switchToHttp().getRequest().headers };

// prettier-ignore
@Controller()
class Secrets {
  @AgentSkill({ description }) @UseGuards(signIn) owned() { return 'the secret'; }
  @AgentSkill({ description }) @UseGuards(hasKey) keyed() { return 'the secret'; }
  @AgentSkill({ description }) open() { return 'the secret'; }
}

let app: TestApp;
let receiver: LoopbackServer;
const delivered = new Map<string, string>();
beforeAll(async () => {
  receiver = await loopbackServer(async (request, response) => {
    const body = await text(request);
    delivered.set(request.url!, (delivered.get(request.url!) ?? '') + body);
    response.end();
  });
  app = await startApp({ controllers: [Secrets], options: { outbound: { allow: ['127.0.0.1'] } } });
});
afterAll(() => Promise.all([app.close(), receiver.close()]));

const as = (user: string | undefined) => (user ? { 'x-user': user } : undefined);

describe.each([
  ['owned', 'ann', true],
  ['owned', 'bob', false],
  ['owned', undefined, false],
  ['keyed', undefined, false],
  ['open', undefined, true],
])('when Ann picks the skill %s for a task that had none, what %s made before', (skill, watcher, hears) => {
  const pick = (taskId: string) => app.send(skill, { taskId, headers: as('ann') });

  it(`a subscription: ${hears ? 'goes on' : 'ends'}`, async () => {
    const { id } = await app.send('Hello');
    const events = await app.open('SubscribeToTask', { id }, as(watcher));
    await events.next();
    await pick(id);
    expect(JSON.stringify(await collect(events)).includes('the secret')).toBe(hears);
  });

  it.each(['its first message', 'its own call'])(
    `a webhook, by %s: ${hears ? 'goes on' : 'ends'}`,
    async (way) => {
      const path = `/${skill}/${watcher}/${way.length}`;
      const config = { url: receiver.url + path };
      const configuration = way === 'its first message' ? { taskPushNotificationConfig: config } : undefined;
      const { id: taskId } = await app.send('Hello', { configuration, headers: as(watcher) });
      if (!configuration)
        await app.result('CreateTaskPushNotificationConfig', { taskId, ...config }, as(watcher));
      await eventually(() => expect(delivered.get(path)).toContain('Which skill'));

      await pick(taskId);
      await eventually(async () => {
        const { configs = [] } = await app.result('ListTaskPushNotificationConfigs', { taskId }, as('ann'));
        expect(hears ? delivered.get(path)!.includes('the secret') : configs.length === 0).toBe(true);
      });
      expect(delivered.get(path)!.includes('the secret')).toBe(hears);
    },
  );
});
