import { Controller } from '@nestjs/common';
import { AgentSkill, CurrentTask, DataPart, TaskContext, TaskRejectedException } from 'nest-a2a';
import { Approval, company, DAY, Expense, FINANCE } from './company.js';

@Controller()
export class ExpensesController {
  @AgentSkill({ description: 'Pays an expense, once it is approved.' })
  async claim(@DataPart(Expense) { euros, purpose }: Expense, @CurrentTask() task: TaskContext) {
    const manager = await task.step('find manager', () => company.managerOf(task.caller!));
    const approvedBy: string[] = [];
    for (const to of euros > 5000 ? [manager, FINANCE] : euros > 500 ? [manager] : []) {
      const { answer, by } = await task.assign(`Pay ${euros} € for ${purpose}?`, Approval, {
        to,
        except: approvedBy,
        about: { euros, purpose },
        notify: (notice) => company.mail(notice),
        remindEveryMs: DAY,
        escalate: { afterMs: 3 * DAY, to: FINANCE },
      });
      if (!answer.approved) throw new TaskRejectedException('The expense was not approved.');
      approvedBy.push(by.id);
    }
    await task.step('pay', (step) => company.pay(task.caller!, euros, step), { commit: true });
  }
}
