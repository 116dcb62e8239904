import {
  isFormPart,
  readInputRequest,
  readProblems,
  type InputRequest,
} from '../../../../a2a/src/wire/extensions/structured-input.js';
import type { JsonValue } from '../../../../a2a/src/wire/json.js';
import type { Problem } from '../../../../a2a/src/wire/problem.js';
import { readMarker, type QuestionMarker } from '../../../../a2a/src/wire/question-marker.js';
import { isWaiting } from '../../../../a2a/src/wire/states.js';
import type { Message, Part } from '../../../../a2a/src/wire/types.js';
import type { KnownTask } from './known-task.js';

/** A message of the agent's as a person needs it, who has a form in place of the schema and the errors in words. */
export interface Question extends Partial<Pick<QuestionMarker, 'id' | 'kind' | 'answeredBy'>> {
  messageId: string | undefined;
  prompt: Part[];
  form: InputRequest | undefined;
  problems: Problem[];
}

export function readQuestion(message: Message | undefined): Question {
  const { parts = [], messageId } = message ?? {};
  const { id, kind, answeredBy, promptLength, problems = readProblems(parts) } = readMarker(message);
  const words = parts.find(({ text }) => text !== undefined);
  const prompt = parts
    .filter((part) => !isFormPart(part))
    .map((part) => (part === words ? { ...part, text: part.text?.slice(0, promptLength) } : part));
  return { messageId, id, kind, answeredBy, prompt, form: readInputRequest(parts), problems };
}

export function openQuestion(task: KnownTask | undefined): Question | undefined {
  return task?.status && isWaiting(task.status.state) ? readQuestion(task.status.message) : undefined;
}

/** The task's skill, where a question or the request names it. */
export function skillIdOf(task: KnownTask): string | undefined {
  const named = task.received[0]?.metadata?.skillId;
  return readMarker(task.status?.message).skillId ?? (typeof named === 'string' ? named : undefined);
}

/** The data that the question's problems are about, as the agent read it. */
export function refusedData(task: KnownTask, { kind, problems }: Question): JsonValue | undefined {
  const understood = task.metadata?.understood;
  const sent = task.received.map(({ parts }) => parts.map(dataIn).find((data) => data !== undefined));
  if (kind === 'input')
    return understood ?? sent.findLast((data) => data !== undefined && !namesOnlySkill(data));
  // Without an error at a field, what was understood is from before this question.
  return sent.at(-1) ?? (problems.some(({ pointer }) => pointer) ? understood : undefined);
}

/** The answer to "which skill?" is no input. */
function namesOnlySkill(data: JsonValue): boolean {
  return Object.keys(data ?? {}).join() === 'skillId';
}

function dataIn({ data, text = '' }: Part): JsonValue | undefined {
  if (data !== undefined) return data;
  try {
    return JSON.parse(/[{[].*[}\]]/s.exec(text)?.[0] ?? '') as JsonValue;
  } catch {
    return undefined;
  }
}
