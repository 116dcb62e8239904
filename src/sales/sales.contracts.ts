import { defineSkill } from 'nest-a2a/client';
import { Discount, DiscountRequest } from './discount.dto.js';
import { LeadScore } from './lead-score.dto.js';
import { Lead } from './lead.dto.js';

export const scoreLead = defineSkill({ id: 'score-lead', input: Lead, output: LeadScore });

export const approveDiscount = defineSkill({
  id: 'approve-discount',
  input: DiscountRequest,
  output: Discount,
});
