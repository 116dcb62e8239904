import {
  demand,
  demandKeywords,
  said,
  schemasIn,
  textIn,
  USAGE,
  type Answer,
  type Dialect,
} from './dialect.js';

const KEYWORDS =
  'type format title description nullable enum items properties required anyOf default example pattern ' +
  'minimum maximum minLength maxLength minItems maxItems minProperties maxProperties propertyOrdering';

/** The rules of the Gemini API and of Vertex together. */
function checked(root: any): any {
  for (const [schema, depth] of schemasIn(root)) {
    const { type, properties = {}, required = [], format } = schema;
    demandKeywords(schema, KEYWORDS);
    demand(typeof type === 'string', "A schema didn't specify the schema type field.");
    demand(!schema.anyOf, 'A schema specified other fields alongside any_of.');
    demand(type !== 'array' || schema.items, 'items: missing field.');
    const isEmpty = type === 'object' && Object.keys(properties).length === 0;
    demand(depth === 0 || !isEmpty, 'properties: should be non-empty for OBJECT type.');
    demand(type !== 'string' || [undefined, 'enum', 'date-time'].includes(format), 'Unsupported format.');
    for (const value of schema.enum ?? []) demand(typeof value === 'string' && value, 'Invalid enum value.');
    for (const key of required) demand(key in properties, `The required ${key} is not defined.`);
    for (const key of Object.keys(properties))
      demand(/^[a-z_]\w{0,63}$/i.test(key), `${key} is not a valid parameter name.`);
  }
  return root;
}

function toolOf({ name, description, parameters, parametersJsonSchema }: any) {
  demand(/^[a-z_][\w.:-]{0,63}$/i.test(name), `${name} is not a valid function name.`);
  const schema = parametersJsonSchema ?? checked(parameters) ?? { type: 'object' };
  demand(schema.type === 'object', 'The parameters should be of type OBJECT.');
  return { name, description, schema };
}

function messageOf({ role, parts }: any) {
  demand(parts.length > 0, 'contents.parts must not be empty.');
  const files: string[] = parts.flatMap((part: any) => part.inlineData?.mimeType ?? []);
  for (const type of files)
    demand(/^(image|audio|video|text)\/|^application\/pdf$/.test(type), `Unsupported MIME type: ${type}`);
  return said(role === 'model' ? 'assistant' : 'user', {
    text: textIn(parts.filter((part: any) => !part.thought)),
    calls: parts.flatMap((part: any) => part.functionCall?.name ?? []),
    results: parts.flatMap(({ functionResponse: result }: any) =>
      result ? { id: result.name, text: JSON.stringify(result.response) } : [],
    ),
    files,
  });
}

const FINISH = { stop: 'STOP', tools: 'STOP', length: 'MAX_TOKENS', refusal: 'SAFETY' };

function partsOf({ thinking, words, calls }: Answer): object[] {
  const parts = [
    ...(thinking ? [{ text: thinking, thought: true }] : []),
    ...words.map((text) => ({ text })),
    ...calls.map(({ name, json }) => ({ functionCall: { name, args: JSON.parse(json) } })),
  ];
  return parts.length > 0 ? parts : [{ text: '' }];
}

function chunk({ id, finish, reason }: Answer, parts: object[], isLast: boolean) {
  const usageMetadata = {
    promptTokenCount: USAGE.input,
    candidatesTokenCount: USAGE.output,
    totalTokenCount: 18,
  };
  return {
    responseId: id,
    candidates: [
      {
        index: 0,
        content: { role: 'model', parts },
        ...(isLast && { finishReason: reason ?? FINISH[finish] }),
      },
    ],
    ...(isLast && { usageMetadata }),
  };
}

export const gemini: Dialect = {
  path: /:(streamG|g)enerateContent$/,
  read: (body, path) => ({
    body,
    streams: path.includes(':stream'),
    system: textIn(body.systemInstruction?.parts),
    messages: body.contents.map(messageOf),
    tools: (body.tools ?? []).flatMap((tool: any) => tool.functionDeclarations.map(toolOf)),
    format: body.generationConfig?.responseJsonSchema ?? checked(body.generationConfig?.responseSchema),
  }),
  whole: (answer) =>
    chunk(answer, partsOf({ ...answer, words: [answer.words.join('')].filter(Boolean) }), true),
  events: (answer) => partsOf(answer).map((part, at, all) => chunk(answer, [part], at === all.length - 1)),
};
