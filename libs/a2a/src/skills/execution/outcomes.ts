import { HttpException } from '@nestjs/common';
import { fieldsOf } from '../../content/to-parts.js';
import { InvalidInputException, TaskException } from '../../tasks/exceptions.js';
import { rejection } from '../../tasks/intake/index.js';
import { nextQuestionId, questionEntry } from '../../tasks/questions/index.js';
import {
  BROKE_DOWN,
  render,
  reportError,
  stopBeforeSignIn,
  taskErrorOf,
  type Conclusion,
  type Run,
  type Runnable,
} from '../../tasks/workflow/index.js';
import { problemsPart } from '../../wire/extensions/structured-input.js';
import type { Problem } from '../../wire/problem.js';
import { messageOf } from '../pipeline/index.js';

const FAILED = { kind: 'ended', state: 'TASK_STATE_FAILED' } as const;

/** What an error means for the task. `thrown` is what the handler threw, and `error` what any filter made of it. */
export function outcomeOfError(
  run: Run,
  skill: Runnable,
  error: unknown,
  thrown: unknown,
  mayHaveActed?: boolean,
): Conclusion {
  if (error instanceof InvalidInputException) return outcomeOfProblems(run, skill, error.errors);
  // A route that changes things has no steps to tell how far it got.
  const isRefusal =
    error instanceof TaskException ||
    (error instanceof HttpException && !BROKE_DOWN.test(String(error.getStatus())));
  const uncertain = mayHaveActed || (skill.isAtomic && !isRefusal) || undefined;
  const cause = { ...taskErrorOf(thrown), stepKey: run.stepOf(thrown), uncertain };
  if (error instanceof TaskException) {
    const { state, content } = error;
    if (state === 'TASK_STATE_AUTH_REQUIRED')
      return stopBeforeSignIn(run.fold) ?? askToAuthenticate(run, error);
    return {
      kind: 'ended',
      state,
      content,
      error: state === FAILED.state ? { ...cause, type: 'TaskFailedException' } : undefined,
    };
  }
  if (error instanceof HttpException && error.getStatus() < 500) {
    const response = error.getResponse();
    const data =
      typeof response === 'string' ? { statusCode: error.getStatus(), message: response } : response;
    return {
      ...FAILED,
      content: { text: messageOf(error), data },
      error: { ...cause, type: String(error.getStatus()) },
    };
  }
  const reported = reportError(run.fold, thrown);
  const { id, name } = reported.error;
  return {
    ...FAILED,
    content: reported.reason,
    error: { ...cause, id, type: id ? undefined : name },
  };
}

function outcomeOfProblems({ fold }: Run, skill: Runnable, problems: Problem[]): Conclusion {
  // Whatever has been done or awaited for this input would pass for the corrected one's.
  if (!skill.rejectsInvalidInput && fold.journal.isCorrectable)
    return {
      kind: 'asking',
      about: 'input',
      question: () => questionEntry(fold, skill.inputQuestion(fold), { problems }),
    };
  const refusal = rejection(problems);
  const content = { text: refusal.message, parts: [problemsPart(problems)] };
  return { kind: 'ended', state: 'TASK_STATE_REJECTED', content, refusal };
}

function askToAuthenticate(run: Run, { content = 'Authentication is required.' }: TaskException): Conclusion {
  return {
    kind: 'asking',
    about: 'auth',
    question: async () => {
      const prompt = await render(fieldsOf(content), run.fileTarget);
      return questionEntry(run.fold, { kind: 'auth', id: nextQuestionId(run.fold), prompt });
    },
  };
}
