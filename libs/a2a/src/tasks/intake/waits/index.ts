import type { Question } from '../../format/index.js';
import type { WaitRules } from '../draft.js';
import { forAsk, forAuth } from './ask.js';
import { forConfirmation, forInput } from './input.js';

export { correctionOf } from './input.js';
export { takeFirstInput, takeSkill } from './skill.js';

export const WAITS: Record<Exclude<Question['kind'], 'skill'>, WaitRules> = {
  input: forInput,
  confirm: forConfirmation,
  ask: forAsk,
  auth: forAuth,
};
