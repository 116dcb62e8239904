import {
  blocksOf,
  demand,
  demandKeywords,
  demandPlainRoot,
  said,
  schemasIn,
  textIn,
  USAGE,
  type Answer,
  type Dialect,
} from './dialect.js';

const STRICT_KEYWORDS =
  '$schema $defs $ref title description default type enum const anyOf allOf properties required ' +
  'additionalProperties items pattern format minItems';

function strict(root: any): any {
  const all = schemasIn(root).map(([schema]) => schema);
  for (const schema of all) {
    demandKeywords(schema, STRICT_KEYWORDS);
    demand(schema.type ?? schema.anyOf ?? schema.allOf ?? schema.$ref, 'A schema must have a type.');
    demand(!schema.anyOf || !schema.type, 'anyOf cannot stand beside type.');
    demand(schema.type !== 'object' || schema.additionalProperties === false, 'Objects must be closed.');
    demand(schema.$ref !== '#', 'Recursive schemas are not supported.');
  }
  for (const [name, definition] of Object.entries(root.$defs ?? {}))
    demand(!JSON.stringify(definition).includes(`"#/$defs/${name}"`), 'Recursive schemas are not supported.');
  const optional = all.flatMap(({ properties = {}, required = [] }) =>
    Object.keys(properties).filter((key) => !required.includes(key)),
  );
  demand(optional.length <= 24, 'The schema has too many optional parameters.');
  demand(all.filter(({ anyOf, type }) => anyOf || Array.isArray(type)).length <= 16, 'Too many unions.');
  return root;
}

function toolOf(tool: any) {
  const { name, description, input_schema: schema } = tool;
  demand(/^[\w-]{1,128}$/.test(name), `${name} is not a valid tool name.`);
  demandPlainRoot(schema);
  for (const key of Object.keys(schema.properties ?? {}))
    demand(/^[\w.-]{1,64}$/.test(key), `${key} is not a valid property key.`);
  return { name, description, schema: tool.strict ? strict(schema) : schema };
}

function messageOf({ role, content }: any) {
  const blocks = blocksOf(content);
  const typed = (type: string) => blocks.filter((block) => block.type === type);
  demand(blocks.length > 0 && typed('text').every(({ text }) => text), 'Messages must not be empty.');
  for (const { input } of typed('tool_use'))
    demand(input?.constructor?.name === 'Object', 'The input of tool_use must be an object.');
  for (const { signature } of typed('thinking')) demand(signature === 'signed', 'Invalid signature.');
  const files = blocks.flatMap(({ source }) => source?.media_type ?? []);
  for (const type of files)
    demand(/^(image\/(png|jpeg|gif|webp)|application\/pdf|text\/plain)$/.test(type), 'Invalid media_type.');
  return said(role, {
    text: textIn(content),
    calls: typed('tool_use').map(({ id }) => id),
    results: typed('tool_result').map((block) => ({ id: block.tool_use_id, text: textIn(block.content) })),
    files,
  });
}

const FINISH = { stop: 'end_turn', tools: 'tool_use', length: 'max_tokens', refusal: 'refusal' };
const usage = { input_tokens: USAGE.input, output_tokens: USAGE.output };
const head = ({ id }: Answer) => ({ id, type: 'message', role: 'assistant', model: 'claude-mock', usage });

/** Each block as it starts, with its deltas, and whole. */
function blocks({ thinking, words, calls }: Answer) {
  const thought = {
    start: { type: 'thinking', thinking: '', signature: '' },
    deltas: [
      { type: 'thinking_delta', thinking },
      { type: 'signature_delta', signature: 'signed' },
    ],
    rest: () => ({ thinking, signature: 'signed' }),
  };
  const text = {
    start: { type: 'text', text: '' },
    deltas: words.map((word) => ({ type: 'text_delta', text: word })),
    rest: () => ({ text: words.join('') }),
  };
  const used = calls.map(({ id, name, json }) => ({
    start: { type: 'tool_use', id, name, input: {} },
    deltas: [{ type: 'input_json_delta', partial_json: json }],
    rest: () => ({ input: JSON.parse(json) }),
  }));
  return [...(thinking ? [thought] : []), ...(words.length > 0 ? [text] : []), ...used];
}

export const anthropic: Dialect = {
  path: /\/messages$/,
  read: (body) => ({
    body,
    streams: body.stream === true,
    system: textIn(body.system),
    messages: body.messages.map(messageOf),
    tools: (body.tools ?? []).map(toolOf),
    format: body.output_config?.format && strict(body.output_config.format.schema),
  }),
  whole: (answer) => ({
    ...head(answer),
    content: blocks(answer).map(({ start, rest }) => ({ ...start, ...rest() })),
    stop_reason: answer.reason ?? FINISH[answer.finish],
  }),
  events: (answer) => [
    { type: 'message_start', message: { ...head(answer), content: [] } },
    ...blocks(answer).flatMap(({ start, deltas }, index) => [
      { type: 'content_block_start', index, content_block: start },
      ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
      { type: 'content_block_stop', index },
    ]),
    {
      type: 'message_delta',
      delta: { stop_reason: answer.reason ?? FINISH[answer.finish], stop_sequence: null },
      usage,
    },
    { type: 'message_stop' },
  ],
};
