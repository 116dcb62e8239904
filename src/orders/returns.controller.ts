import {
  Body,
  Controller,
  HttpCode,
  HttpException,
  Param,
  Post,
  UseGuards,
  ValidationPipe,
} from '@nestjs/common';
import {
  A2aTasks,
  AgentSkill,
  CurrentTask,
  DataPart,
  Emits,
  TaskContext,
  TaskRejectedException,
} from 'nest-a2a';
import { FINANCE, STORE_MANAGER } from '../auth/staff.js';
import { CustomerGuard, CustomerId } from './customer.guard.js';
import { Approval, Payout, ReturnRequest, Settlement } from './return.dto.js';
import { ReturnsService } from './returns.service.js';

const DAY = 24 * 60 * 60 * 1000;

/** A refund that takes days. The store's manager, or later finance, answers in the dashboard, and the bank through a webhook. */
@Controller('returns')
@UseGuards(CustomerGuard)
export class ReturnsController {
  constructor(
    private readonly returns: ReturnsService,
    private readonly tasks: A2aTasks,
  ) {}

  @AgentSkill({
    description: 'Takes an order back and pays it out, once a manager approves.',
    confirm: true,
  })
  @Emits('data', Payout)
  async returnOrder(
    @DataPart() { orderId, reason }: ReturnRequest,
    @CustomerId() customerId: string,
    @CurrentTask() task: TaskContext,
  ): Promise<Payout> {
    const { returns } = this;
    const hold = await task.step('hold', (step) => returns.hold(customerId, orderId, step.idempotencyKey), {
      undo: (held) => returns.release(held),
    });
    const question = `Pay back ${hold.cents} cents for order ${orderId} (${hold.item})? The customer says: ${reason}`;
    const decision = await task.assign(question, Approval, {
      to: STORE_MANAGER,
      about: { orderId, cents: hold.cents },
      notify: (notice) => returns.tell(notice, hold),
      remindEveryMs: DAY,
      escalate: { afterMs: 2 * DAY, to: { group: FINANCE } },
      timeoutMs: 3 * DAY,
    });
    if (!decision?.answer.approved) throw new TaskRejectedException('The return was not approved.');
    await task.step('pay', (step) => returns.pay(hold, step.idempotencyKey), {
      commit: true,
      attempts: 5,
      retryIf: (error) => !(error instanceof HttpException),
    });
    const settled = await task.waitFor('settled', Settlement, { timeoutMs: DAY });
    return { orderId, cents: hold.cents, reference: settled?.reference };
  }

  /** Call this to play the bank. A real webhook would check the bank's signature. */
  @Post(':taskId/settled')
  @HttpCode(204)
  settled(@Param('taskId') taskId: string, @Body(ValidationPipe) settlement: Settlement): Promise<void> {
    return this.tasks.notify(taskId, 'settled', settlement, { key: settlement.reference });
  }
}
