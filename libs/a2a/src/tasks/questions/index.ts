export {
  answerData,
  appAnswer,
  isAppAnswer,
  judgeAnswer,
  misaddressed,
  nextQuestionId,
  objection,
  questionEntry,
  type Objection,
} from './questions.js';
