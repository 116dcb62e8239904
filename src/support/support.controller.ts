import { Controller, Inject } from '@nestjs/common';
import type { LanguageModel } from 'ai';
import { AgentSkill, CurrentTask, TaskContext, type Content } from 'nest-a2a';
import { agentTools, runAgent } from 'nest-a2a/ai';
import { AgentClient, InjectAgent } from 'nest-a2a/client';

export const MODEL = Symbol('model');

const SYSTEM =
  'You help with orders, sales leads and discounts. Take every fact from a tool. ' +
  'If a tool needs something that you were not told, ask for it. Answer briefly.';

@Controller()
export class SupportController {
  constructor(
    @Inject(MODEL) private readonly model: LanguageModel,
    @InjectAgent('sales') private readonly sales: AgentClient,
    @InjectAgent('orders') private readonly orders: AgentClient,
  ) {}

  @AgentSkill({
    description: 'Answers questions about orders, leads and discounts, and acts on them.',
    examples: ['My grinder arrived broken. Can I have my money back?'],
    default: true,
    restarts: 3,
  })
  async help(@CurrentTask() task: TaskContext): Promise<Content> {
    const tools = {
      ...(await agentTools(this.sales, { skills: ['score-lead', 'approve-discount'] })),
      ...(await agentTools(this.orders, { skills: ['list-orders', 'get-order'] })),
      // The orders agent confirms only what its own model read, and it gets data from here.
      ...(await agentTools(this.orders, { skills: ['refund-order'], needsApproval: true })),
    };
    return runAgent({ model: this.model, system: SYSTEM, tools }, task);
  }
}
