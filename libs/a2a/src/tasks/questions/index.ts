export {
  answerData,
  hasOnlyWords,
  judgeAnswer,
  judgeData,
  lateAnswer,
  misaddressed,
  speaksAgainst,
} from './answers.js';
export {
  briefWords,
  CONFIRMATION,
  isPlainYes,
  mayRefuse,
  plainAnswer,
  plainAnswersOf,
  saysGoOn,
  saysStop,
} from './plain-answers.js';
export { howToAnswer, nextQuestionId, objection, questionEntry, type Objection } from './questions.js';
