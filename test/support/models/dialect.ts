/** A request to a model, in the same terms for every provider. */
export interface ModelRequest {
  body: any;
  streams: boolean;
  system: string;
  messages: Said[];
  tools: { name: string; description?: string; schema: any }[];
  /** The schema that the answer has to fit, if any. */
  format?: any;
}

export interface Said {
  role: 'user' | 'assistant';
  text: string;
  /** The ids of its tool calls; for Gemini, their names. */
  calls: string[];
  results: { id: string; text: string }[];
  /** The media types of its files. */
  files: string[];
}

/** What the model answers. */
export interface Answer {
  id: string;
  thinking?: string;
  /** One chunk for each. */
  words: string[];
  calls: { id: string; name: string; json: string }[];
  finish: 'stop' | 'tools' | 'length' | 'refusal';
  /** The provider's own word for it, in place of the usual one. */
  reason?: string;
}

/** One provider's HTTP API. */
export interface Dialect {
  path: RegExp;
  /** Throws a `Refusal` for what the provider answers with a 400. */
  read(body: any, path: string): ModelRequest;
  whole(answer: Answer): object;
  events(answer: Answer): object[];
}

export const USAGE = { input: 11, output: 7 };

export class Refusal extends Error {}

export function demand(condition: unknown, message: string): void {
  if (!condition) throw new Refusal(message);
}

export const said = (role: Said['role'], rest: Partial<Said>): Said => ({
  role,
  text: '',
  calls: [],
  results: [],
  files: [],
  ...rest,
});

/** Content is a string or a list of blocks. */
export const blocksOf = (content: any): any[] =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? []);

export const textIn = (content: any): string =>
  blocksOf(content)
    .map((block) => block.text ?? '')
    .join('');

/** Every provider wants each tool call answered before the conversation goes on, and no other result. */
export function demandResults(messages: Said[]): void {
  const open: string[] = [];
  for (const { calls, results, text } of messages) {
    for (const { id } of results) {
      demand(open.includes(id), `The tool result ${id} answers no call.`);
      open.splice(open.indexOf(id), 1);
    }
    demand(!text || open.length === 0, `The tool calls ${open.join()} have no result.`);
    open.push(...calls);
  }
  demand(open.length === 0, `The tool calls ${open.join()} have no result.`);
}

/** A schema and all those inside it, each with the number of objects around it. */
export function schemasIn(schema: any, depth = 0): [any, number][] {
  if (typeof schema !== 'object' || schema === null) return [];
  const beside = [schema.items, schema.anyOf, schema.oneOf, schema.allOf, Object.values(schema.$defs ?? {})];
  return [
    [schema, depth],
    ...beside.flat().flatMap((inner) => schemasIn(inner, depth)),
    ...Object.values(schema.properties ?? {}).flatMap((inner) => schemasIn(inner, depth + 1)),
  ];
}

export function demandKeywords(schema: object, allowed: string): void {
  for (const keyword of Object.keys(schema))
    demand(allowed.split(' ').includes(keyword), `The keyword ${keyword} is not supported.`);
}

export function demandPlainRoot(schema: any): void {
  demand(schema.type === 'object', 'The top of a schema must have the type object.');
  demand(!schema.anyOf && !schema.oneOf && !schema.allOf, 'The top of a schema cannot be a union.');
}
