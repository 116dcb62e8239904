export { acceptAnswer, draftTask, storeDraft, type StoredMessage } from './accept.js';
export type { Admitted, ChosenSkill, Commit, Draft, ExtractRequest, Sender, SkillChoice } from './draft.js';
export { rejection, RouterFailure, taskTooLarge, WriteConflict } from './refusals.js';
export { HIDDEN, lacksSecret, secretNamesOf } from './secrets.js';
export { correctionOf, secretsQuestion, WAITS } from './waits/index.js';
