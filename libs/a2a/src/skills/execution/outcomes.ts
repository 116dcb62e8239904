import { HttpException } from '@nestjs/common';
import type { Content } from '../../content/content.js';
import { FileError } from '../../content/read-file.js';
import { fieldsOf } from '../../content/to-parts.js';
import { RESPONSE, statusEntry } from '../../tasks/format/index.js';
import { InvalidInputException, TaskException } from '../../tasks/exceptions.js';
import { nextQuestionId, questionEntry } from '../../tasks/questions/index.js';
import { render, type Run, type Runnable } from '../../tasks/run/index.js';
import { rejection } from '../../tasks/messages/index.js';
import { problemsPart } from '../../wire/extensions/structured-input.js';
import type { Problem } from '../../wire/problem.js';
import type { TaskState } from '../../wire/types.js';
import { messageOf } from '../pipeline/index.js';

export function complete(run: Run, streamed: boolean, resultInStatus: boolean): void {
  run.close(() => {
    if (streamed) run.endStream();
    const parts = resultInStatus ? run.fold.artifacts.get(RESPONSE)?.parts.slice() : undefined;
    return statusEntry(run.fold, 'TASK_STATE_COMPLETED', parts);
  });
}

/** Whether the error is one of the library's own, which the app's filters never see. */
export function isOwnError(error: unknown): boolean {
  return (
    error instanceof TaskException || error instanceof InvalidInputException || error instanceof FileError
  );
}

/** Ends the run as the error says. `thrown` is what the handler threw, before any filter. */
export function closeWithError(run: Run, skill: Runnable, error: unknown, thrown: unknown): void {
  if (error instanceof InvalidInputException) return closeWithProblems(run, skill, error.errors);
  if (error instanceof TaskException) return closeWith(run, error.state, error.content);
  const status = error instanceof HttpException ? error.getStatus() : 500;
  if (error instanceof HttpException && status < 500) {
    const response = error.getResponse();
    const data = typeof response === 'string' ? { statusCode: status, message: response } : response;
    return closeWith(run, 'TASK_STATE_FAILED', { text: messageOf(error), data });
  }
  closeWith(run, 'TASK_STATE_FAILED', run.report(thrown));
}

function closeWithProblems(run: Run, skill: Runnable, problems: Problem[]): void {
  const { fold } = run;
  if (!skill.rejectsInvalidInput) {
    return run.close(() => questionEntry(fold, skill.inputQuestion(fold), { problems }), true);
  }
  run.rejection = rejection(problems);
  closeWith(run, 'TASK_STATE_REJECTED', { text: run.rejection.message, parts: [problemsPart(problems)] });
}

function closeWith(run: Run, state: TaskState, content: Content | undefined): void {
  const { fold } = run;
  const waits = state === 'TASK_STATE_AUTH_REQUIRED';
  run.close(async () => {
    const parts = await render(
      fieldsOf(content ?? (waits ? 'Authentication is required.' : {})),
      run.fileTarget,
    );
    if (!waits) return statusEntry(fold, state, parts);
    return questionEntry(fold, { kind: 'auth', id: nextQuestionId(fold), prompt: parts });
  }, waits);
}
