import { Exclude, Expose } from 'class-transformer';
import type { TaskContext } from 'nest-a2a';
import { connectAgent } from 'nest-a2a/client';
import { handlerApp, said, startHandlerApp } from '../support/handler-app.js';
import { sharedStore } from '../support/shared-store.js';

class Account {
  state = 'blocked';
  @Exclude() token = 'SECRET';
  get isBlocked() {
    return this.state === 'blocked';
  }
}
class Invoice {
  cents = 250;
  @Expose() get euros() {
    return this.cents / 100;
  }
}

const agent = handlerApp();

it('refuses a getter of a result that has lost its class, also once another step has passed that on', async () => {
  const { id } = await agent.run(async (task) => {
    const account = await task.step('load', () => new Account());
    return (await task.step('pass on', () => account)).isBlocked ? 'Refused.' : 'Paid.';
  });
  expect((await agent.record(id)).error?.message).toMatch(/without the getter isBlocked.*`classes`/);
});

it('keeps an object whose prototype has no constructor, as a parsed query has', async () => {
  const query = Object.assign(Object.create(Object.create(null)), { page: '2' });
  expect(said(await agent.run(async (task) => (await task.step('parse', () => query)).page))).toBe('2');
});

it('sends a getter that is exposed', async () => {
  const { artifacts } = await agent.run((task) => task.step('load', () => new Invoice()));
  expect(artifacts![0]!.parts[0]!.data).toEqual({ cents: 250, euros: 2.5 });
});

it('tells two classes of one name apart', async () => {
  const namesakes = [
    () => {
      class Total {
        @Expose() get euros() {
          return 1;
        }
      }
      return new Total();
    },
    () => {
      class Total {
        @Expose() get pounds() {
          return 2;
        }
      }
      return new Total();
    },
  ].map((make) => make());
  const { artifacts } = await agent.run((task) => task.step('load', () => namesakes));
  expect(artifacts![0]!.parts[0]!.data).toEqual([{ euros: 1 }, { pounds: 2 }]);
});

describe('after a deploy', () => {
  async function deploy(classes: Record<string, any>, use: (account: Account) => unknown) {
    const store = sharedStore();
    const before = await startHandlerApp({ store, classes: { Account } });
    const id = await before.untilItWaits(async (task) => {
      const account = await task.step('load', () => new Account());
      return task.waitFor('go').then(() => use(account));
    });
    await before.close();
    const after = await startHandlerApp({ store, classes });
    await after.tasks.notify(id, 'go');
    return after.tasks.wait(id).finally(() => after.close());
  }

  it('is stuck without a class that its result had', async () => {
    const { stuck } = await deploy({ BankAccount: Account }, ({ isBlocked }) => `${isBlocked}`);
    expect(stuck?.message).toContain('the class Account, which is gone');
  });

  it('goes on with a class under its old name', async () => {
    const { task } = await deploy(
      { Account: class Renamed extends Account {} },
      ({ isBlocked }) => `${isBlocked}`,
    );
    expect(said(task)).toBe('true');
  });

  it('does not send an excluded field that has been renamed', async () => {
    class Changed {
      @Exclude() paymentToken?: string;
    }
    const { task } = await deploy({ Account: Changed }, (account) => account);
    expect(task.artifacts![0]!.parts[0]!.data).toEqual({ state: 'blocked' });
  });
});

describe('an instance with an excluded field', () => {
  const data = { accounts: [new Account()] };
  const REFUSAL = 'an instance of Account, whose "token" must not be sent';

  it('is refused as an event, an answer, an input and a message', async () => {
    const id = await agent.untilItWaits((task) => task.ask('Which?'));
    await expect(agent.tasks.notify(id, 'go', data)).rejects.toThrow(REFUSAL);
    await expect(agent.tasks.answer(id, { data })).rejects.toThrow(REFUSAL);
    await expect(agent.tasks.start({ skillId: 'work', input: { data } })).rejects.toThrow(REFUSAL);
    await expect(connectAgent({ url: agent.url }).send({ data })).rejects.toThrow(REFUSAL);
  });

  it.each<[string, object]>([
    ['a part of its own making', { parts: [{ data }] }],
    ['metadata', { text: 'Here.', metadata: data }],
  ])('is refused in %s', async (_, fields) => {
    await expect(connectAgent({ url: agent.url }).send(fields)).rejects.toThrow(REFUSAL);
    const { id } = await agent.run((task: TaskContext) => task.emit(fields));
    expect((await agent.record(id)).error?.message).toContain(REFUSAL);
  });

  it('is refused as what a question is about', async () => {
    const { id } = await agent.run((task: TaskContext) => task.ask('Pay?', { about: data }));
    expect((await agent.record(id)).error?.message).toContain(REFUSAL);
  });
});
