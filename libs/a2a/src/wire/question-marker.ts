import { jsonCopy, type JsonObject } from './json.js';
import type { Problem } from './problem.js';
import type { Message } from './types.js';

/** What a message that asks says of itself, so that a program need not read its words. */
export interface QuestionMarker {
  /** What is wanted, such as a `skill`, valid `input`, or the answer to an `ask`. */
  kind: string;
  id: string;
  skillId?: string;
  answeredBy?: 'person' | 'app';
  /** Set where it asks again for secrets. These of its fields are the input's, and any others an answer's. */
  forSecrets?: string[];
  /** How much of the first text part is the question. Errors, and how to answer, follow it. */
  promptLength: number;
  /** What was wrong with the last message, where no part of the question lists it. */
  problems?: Problem[];
}

export function markerMetadata(marker: QuestionMarker): JsonObject {
  // A stream and a stored task must agree, and JSON has no `undefined`.
  return jsonCopy<object>({ question: marker }) as JsonObject;
}

/** The metadata of a message that says which question it answers. */
export function answerMetadata(questionId: string | undefined): Pick<Message, 'metadata'> {
  return questionId === undefined ? {} : { metadata: { answersQuestion: questionId } };
}

export function readMarker(message: Message | undefined): Partial<QuestionMarker> {
  return (message?.metadata?.question ?? {}) as Partial<QuestionMarker>;
}
