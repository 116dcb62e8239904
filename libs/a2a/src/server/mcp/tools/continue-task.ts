import type { Tool } from '@modelcontextprotocol/server';
import { contractFor, fromJsonSchema } from '../../../contracts/index.js';
import { rejection } from '../../../tasks/intake/index.js';
import type { JsonObject, JsonValue } from '../../../wire/json.js';
import { objectSchema, withoutAddedKeys } from './object-schemas.js';

export interface ContinueArguments {
  taskId: string;
  questionId?: string;
  answer?: JsonValue;
  cancel?: boolean;
}

const ARGUMENTS = {
  taskId: { type: 'string', description: 'The id that the earlier result gave.' },
  questionId: {
    type: 'string',
    description: 'With answer: the id of the question, as the earlier result gave it.',
  },
  answer: {
    type: 'string',
    description: "The answer to the task's question: words, or JSON in the shape that it asked for.",
  },
  cancel: { type: 'boolean', description: 'True stops the task for good.' },
};

/** Providers take no field that may be of any type, so `answer` is listed as text. Any value will do. */
const SCHEMA = objectSchema({ ...ARGUMENTS, answer: true }, ['taskId']);
const contract = contractFor(fromJsonSchema(SCHEMA));

/** The tool that every agent has besides its skills. */
export const CONTINUE_TASK: Tool = {
  name: 'continue-task',
  title: 'Continue a task',
  description:
    'Goes on with a task that another tool began and did not finish. With only taskId, waits for its result. ' +
    'With answer, answers its question. With cancel, stops it.',
  inputSchema: { ...objectSchema(ARGUMENTS, ['taskId']), type: 'object' },
};

export async function readContinueArguments(args: JsonObject): Promise<ContinueArguments> {
  // Models write null for an argument that they do not use.
  const used = Object.entries(args).filter(([, value]) => value !== null);
  const given = withoutAddedKeys(Object.fromEntries(used), SCHEMA);
  const verdict = await contract.parse(given);
  if (!verdict.ok) throw rejection(verdict.problems);
  if (given.cancel && given.answer !== undefined)
    throw rejection([{ pointer: '', message: 'give either answer or cancel, not both' }]);
  return given as unknown as ContinueArguments;
}
