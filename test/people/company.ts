import type { Caller, Notice, StepRun } from 'nest-a2a';
import { z } from 'zod';

export const DAY = 24 * 60 * 60 * 1000;
export const FINANCE = { group: 'finance' };
export const Expense = z.object({ euros: z.number().positive(), purpose: z.string() });
export type Expense = z.infer<typeof Expense>;
export const Approval = z.object({ approved: z.boolean() });

export const mails: string[] = [];
export const payments: string[] = [];

export const company = {
  managerOf: ({ id }: Caller) => `manager of ${id}`,
  mail: ({ to, reason }: Notice) => mails.push(`${reason}: ${typeof to === 'string' ? to : to.group}`),
  pay: ({ id }: Caller, euros: number, _step: StepRun) => void payments.push(`${euros} to ${id}`),
};
