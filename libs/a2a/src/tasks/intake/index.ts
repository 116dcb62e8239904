export { acceptAnswer, draftTask, storeDraft, type StoredMessage } from './accept.js';
export type { Draft } from './draft.js';
export { rejection, RouterFailure, WriteConflict } from './refusals.js';
export type { Admitted, ChosenSkill, Commit, Sender, SkillChoice, ExtractRequest } from './sender.js';
export { lacksSecret, secretNamesOf } from './secrets.js';
export { correctionOf, secretsQuestion, WAITS } from './waits/index.js';
