export { acceptAnswer, draftTask, storeDraft, type StoredMessage } from './accept.js';
export type { Admitted, ChosenSkill, Commit, Draft, ExtractRequest, Sender, SkillChoice } from './draft.js';
export { rejection, RouterFailure, taskTooLarge, WriteConflict } from './refusals.js';
export { correctionOf, WAITS } from './waits/index.js';
