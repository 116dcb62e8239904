import { CONTINUE_TASK } from '../tools/continue-task.js';
import type { Standing } from './standing.js';

/** Tells a model how to go on with a task that has not ended. It follows the task's own words. */
export function pointerWords({ task, question }: Standing): string {
  const call = (more = ''): string => `call ${CONTINUE_TASK.name} with {"taskId": "${task.id}"${more}}`;
  const { waitingFor } = task.metadata ?? {};
  let next: string;
  if (!question || question.answeredBy === 'app') {
    const waits = waitingFor ? ` It waits for: ${JSON.stringify(waitingFor)}.` : '';
    next = `The task is still working.${waits} To wait for its result, ${call()}.`;
  } else if (question.answeredBy === 'person' || question.answerFrom) {
    next =
      'A person has to answer this question, and no tool call can. Tell the user. They can answer in the ' +
      `agent's own app, or in a form if this client shows one. For the form or the result, ${call()}.`;
  } else if (question.kind === 'auth') {
    next = `The task waits for the user to log in. Once they have, ${call(', "answer": "done"')}.`;
  } else {
    next = `The task waits for an answer to this. To give it, ${call(`, "questionId": ${JSON.stringify(question.id)}, "answer": …`)}.`;
  }
  return `${next} To stop it, add "cancel": true. Do not repeat the first call: that would begin a second task.`;
}
