import { isInvalidResume } from '@langchain/langgraph';
import { problemsInWords, type Problem } from '../../wire/problem.js';

/**
 * Why `interrupt()` refused an answer, if that is all that went wrong in a graph. The answer has passed
 * the JSON Schema, which cannot say what a refinement does.
 */
export function objectionIn(error: unknown): string | undefined {
  const errors = (error as { errors?: unknown[] } | undefined)?.errors ?? [error];
  const isRefusal = Array.isArray(errors) && errors.length > 0 && errors.every(isInvalidResume);
  return isRefusal ? problemsInWords(errors.flatMap(problemsOf)) : undefined;
}

/** The issues of a Zod error, which middleware may have wrapped. */
function problemsOf(error: unknown): Problem[] {
  const { issues, cause } = error as { issues?: { path: string[]; message: string }[]; cause?: unknown };
  if (!issues) return cause ? problemsOf(cause) : [{ pointer: '', message: 'it does not fit the schema' }];
  return issues.map(({ path, message }) => ({ pointer: ['', ...path].join('/'), message }));
}
