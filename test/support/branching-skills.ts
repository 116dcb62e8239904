import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { Controller } from '@nestjs/common';
import { AgentSkill, CurrentTask, FileParts, TaskContext, type IncomingFile } from 'nest-a2a';
import { connectAgent } from 'nest-a2a/client';

/** The skills of the second format-1 dumps. Each step says which process did it, and is noted in `worked`. */
export function branchingSkills(process: string, url: () => string, worked: string[] = [], order = 'pay 10') {
  const self = connectAgent({ name: 'self', url });
  const step = (task: TaskContext, name: string, what: string, work?: () => unknown) =>
    task.step(name, async () => {
      await work?.();
      worked.push(what);
      return `${what} by ${process}`;
    });

  @Controller()
  class BranchingSkills {
    @AgentSkill({ description: 'Pays two people side by side, the first more slowly, and asks.' })
    async payroll(@CurrentTask() task: TaskContext) {
      const paying = ['ann', 'bob'].map(async (who) => {
        await step(task, 'look up', `found ${who}`, () => sleep(who === 'ann' ? 100 : 0));
        return step(task, 'pay', `paid ${who}`, async () => {
          await Promise.all([1, 2].map((part) => step(task, 'part', `part ${part} of ${who}`)));
          await task.emit({ data: who }, { id: `receipt-${who}` });
        });
      });
      const receipts = await Promise.all(paying);
      return [...receipts, await task.ask('File it?'), await step(task, 'pay', 'paid the tax')].join(', ');
    }

    @AgentSkill({ description: 'Takes a file, and asks with two more.' })
    async attach(@FileParts() [file]: IncomingFile[], @CurrentTask() task: TaskContext) {
      const read = await step(task, 'read', 'read');
      const files = [
        { name: 'terms.txt', bytes: Buffer.from('terms') },
        { name: 'order.txt', stream: Readable.from([order]) },
      ];
      return [read, await task.ask({ text: 'Sign it?', files }), await file!.text()].join(', ');
    }

    @AgentSkill({ description: 'Has a child that asks.' })
    async delegate(@CurrentTask() parent: TaskContext) {
      const briefed = await step(parent, 'brief', 'briefed');
      return `${briefed}, ${(await self.send('Rome', { skillId: 'child', parent })).text}`;
    }

    @AgentSkill({ description: 'Reserves and asks.' })
    async child(@CurrentTask() task: TaskContext) {
      return `${await step(task, 'reserve', 'reserved')}, ${await task.ask('Book it?')}`;
    }
  }
  return BranchingSkills;
}
