// The app that wrote the `*-bank.sql` dumps, with what format 2 was the first to store. Its tasks are replayed
// against it, so a handler here never changes its steps, questions or waits.
import { randomUUID } from 'node:crypto';
import {
  Body,
  Controller,
  Injectable,
  Module,
  Post,
  Req,
  UseGuards,
  type ExecutionContext,
} from '@nestjs/common';
import { AgentSkill, CurrentTask, DataPart, isRunOver, TaskContext, type StepOptions } from 'nest-a2a';
import { A2aClientModule, AgentClient, InjectAgent } from 'nest-a2a/client';
import { z } from 'zod';
import { startApp, type TestApp } from '../app.js';
import { CENTURY, type World } from './shop.js';

export class Account {
  constructor(readonly iban: string) {}
}

export class Overdrawn extends Error {
  constructor(readonly cents: number) {
    super('Overdrawn');
  }
}

const Approval = z.object({ approved: z.boolean() });
const Transfer = z.object({ cents: z.number(), reference: z.string().default(() => randomUUID()) });
const Login = z.object({ name: z.string(), pin: z.string().meta({ writeOnly: true }) });

const list = (...items: unknown[]) => items.map(String).join(', ');

@Injectable()
class SignIn {
  canActivate(context: ExecutionContext) {
    const request = context.switchToHttp().getRequest();
    request.user = { id: request.headers['x-user'] ?? 'ada', branch: 'north' };
    return true;
  }
}

export interface BankWorld extends Pick<World, 'work' | 'store'> {
  /** A deploy has changed the name of a step and the words of a question. */
  isRenamed: boolean;
}

export async function startBank(world: BankWorld): Promise<TestApp> {
  const step = (task: TaskContext, name: string, options?: StepOptions<string>) =>
    task.step(name, ({ idempotencyKey }) => world.work(task.contextId, name, idempotencyKey), options);
  const hold = (task: TaskContext) =>
    step(task, 'hold', {
      undo: (result, { idempotencyKey }) => world.work(task.contextId, `undo ${result}`, idempotencyKey),
    });

  @Controller()
  class Bank {
    constructor(@InjectAgent('bank') private readonly bank: AgentClient) {}

    @AgentSkill({ description: 'Has results and a failure that are not JSON.' })
    async typed(@CurrentTask() task: TaskContext) {
      const { at, cents, limits, scan, account } = await task.step('load', () => ({
        at: new Date(0),
        cents: 2n ** 64n,
        limits: new Map([['day', NaN]]),
        scan: Buffer.from('scan'),
        account: new Account('FI21'),
      }));
      const short = await task
        .step('debit', () => Promise.reject(new Overdrawn(5)))
        .catch((error: unknown) => {
          if (isRunOver(error)) throw error;
          return error instanceof Overdrawn && error.cents;
        });
      await task.ask('Go on?');
      return list(at.toISOString(), cents + 1n, limits.get('day'), scan, account instanceof Account, short);
    }

    @AgentSkill({ description: 'Holds, pays for good, and waits for the bank.' })
    async commit(@CurrentTask() task: TaskContext) {
      const done = list(await hold(task), await step(task, 'pay', { commit: true }));
      await task.waitFor('settled');
      return list(done, await step(task, 'book'));
    }

    @AgentSkill({ description: 'Holds, and fails to pay.' })
    async undone(@CurrentTask() task: TaskContext) {
      return list(await hold(task), await step(task, 'pay'), await task.ask('Did it arrive?'));
    }

    @AgentSkill({ description: 'Asks about a sum, in words that a deploy changes.' })
    async about(@CurrentTask() task: TaskContext) {
      const answer = await task.ask(world.isRenamed ? 'Send 5 cents?' : 'Pay 5 cents?', {
        about: { cents: 5 },
      });
      return list(answer, await step(task, 'pay'), await task.waitFor('settled'));
    }

    @AgentSkill({ description: 'Has a step that a deploy renames.' })
    async renamed(@CurrentTask() task: TaskContext) {
      return list(await step(task, world.isRenamed ? 'send' : 'pay'), await task.waitFor('settled'));
    }

    @AgentSkill({ description: 'Takes the first of two events, and asks.' })
    async race(@CurrentTask() task: TaskContext) {
      const first = await Promise.race([task.waitFor('paid'), task.waitFor('refused')]);
      return list(first, await step(task, 'book'), await task.ask('Close it?'));
    }

    @AgentSkill({ description: 'Needs a manager, and then someone else in finance.' })
    async assign(@CurrentTask() task: TaskContext) {
      const notify = ({ reason }: { reason: string }) => world.work(task.contextId, reason, '');
      const first = await task.assign('Pay?', Approval, { to: 'mia', about: { cents: 5 }, notify });
      const second = await task.assign('Pay?', Approval, {
        to: { group: 'finance' },
        except: [first.by.id],
        about: { cents: 5 },
        notify,
        escalate: { afterMs: CENTURY, to: 'cfo' },
      });
      return list(first.by.id, second.by.id, await step(task, 'pay'));
    }

    @AgentSkill({ description: 'Has a reference that nobody gave.' })
    async generated(
      @DataPart(Transfer) { reference }: z.infer<typeof Transfer>,
      @CurrentTask() task: TaskContext,
    ) {
      const first = await task.step('note', () => reference);
      await task.ask('Go on?');
      return list(first === reference);
    }

    @AgentSkill({ description: 'Takes a secret, and waits.' })
    async secret(@DataPart(Login) { name, pin }: z.infer<typeof Login>, @CurrentTask() task: TaskContext) {
      return list(await step(task, 'look'), await task.waitFor('settled'), name, pin.length);
    }

    @AgentSkill({ description: 'Waits for a child in the same app.' })
    async parent(@CurrentTask() parent: TaskContext) {
      const to = { skillId: 'child', contextId: 'child', parent, suspend: true };
      return list((await this.bank.send('Go', to)).text, await step(parent, 'book'));
    }

    @AgentSkill({ description: 'Waits for the bank.' })
    async child(@CurrentTask() task: TaskContext) {
      return list(await step(task, 'pay'), await task.waitFor('settled'), task.caller?.tenant);
    }

    @Post('transfers')
    @UseGuards(SignIn)
    @AgentSkill({
      description: 'Is a route, and reads its user after a wait.',
      input: Transfer,
      confirm: false,
    })
    async route(
      @Body() { cents }: z.infer<typeof Transfer>,
      @Req() request: any,
      @CurrentTask() task: TaskContext,
    ) {
      await step(task, 'pay');
      await task.waitFor('settled');
      return list(cents, request.user.id, request.user.branch);
    }
  }

  @Module({ imports: [A2aClientModule.register({ name: 'bank', agentId: 'bank' })], controllers: [Bank] })
  class BankModule {}

  return startApp({
    imports: [BankModule],
    agent: { name: 'Bank' },
    options: {
      store: world.store,
      classes: { Account, Overdrawn },
      identify: () => ({ id: 'ada', tenant: 'acme' }),
      restoreRequest: ({ id }) => ({ user: { id, branch: 'restored' } }),
      retention: { finishedMs: Infinity, waitingMs: Infinity },
    },
  });
}
