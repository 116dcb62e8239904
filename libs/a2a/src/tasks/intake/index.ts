export { acceptAnswer, draftTask, storeDraft, type StoredMessage } from './accept.js';
export { MovedOn, rejection } from './refusals.js';
export {
  RouterFailure,
  type Admitted,
  type ChosenSkill,
  type Commit,
  type FinishedDraft,
  type Sender,
  type SkillChoice,
  type Words,
} from './sender.js';
export { lacksSecret, secretNamesOf } from './secrets.js';
export { correctionOf, secretsQuestion, WAITS } from './waits/index.js';
