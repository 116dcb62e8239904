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

const FORMATS = 'date-time time date duration email hostname ipv4 ipv6 uuid'.split(' ');
const STRICT_KEYWORDS =
  '$schema $defs $ref title description type enum const anyOf properties required additionalProperties items ' +
  'pattern format minLength maxLength minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems';

function checked(root: any, strict: boolean | undefined): any {
  demandPlainRoot(root);
  for (const [schema, depth] of schemasIn(root)) {
    demand(schema.type !== 'array' || schema.items, 'An array schema is missing items.');
    if (!strict) continue;
    demandKeywords(schema, STRICT_KEYWORDS);
    demand(depth <= 10, 'A schema may have 10 levels.');
    demand(schema.type ?? schema.anyOf ?? schema.$ref, 'A schema must have a type.');
    demand(!schema.format || FORMATS.includes(schema.format), `${schema.format} is not a valid format.`);
    if (![schema.type].flat().includes('object')) continue;
    demand(schema.additionalProperties === false, 'additionalProperties must be false.');
    for (const key of Object.keys(schema.properties ?? {}))
      demand(schema.required?.includes(key), `required must include ${key}.`);
  }
  return root;
}

function toolOf({ name, description, parameters, strict }: any) {
  demand(/^[\w-]{1,64}$/.test(name), `${name} is not a valid tool name.`);
  return { name, description, schema: checked(parameters, strict) };
}

function filesIn(content: any): string[] {
  return blocksOf(content).flatMap((block) => {
    if (block.input_audio) return `audio/${block.input_audio.format}`;
    const file = block.file?.file_data ?? block.file_data;
    const type = /^data:([^;]+)/.exec(file ?? block.image_url?.url ?? block.image_url ?? '')?.[1];
    const allowed = file ? /^application\/pdf$/ : /^image\/(png|jpeg|gif|webp)$/;
    demand(!type || allowed.test(type), `Invalid file data: unsupported MIME type '${type}'.`);
    return type ?? [];
  });
}

const isSystem = ({ role }: any): boolean => role === 'system' || role === 'developer';
const systemIn = (messages: any[]): string =>
  messages
    .filter(isSystem)
    .map(({ content }) => textIn(content))
    .join('\n');

const FINISH = { stop: 'stop', tools: 'tool_calls', length: 'length', refusal: 'content_filter' };
const usage = { prompt_tokens: USAGE.input, completion_tokens: USAGE.output, total_tokens: 18 };
const head = ({ id }: Answer) => ({ id, created: 1, model: 'gpt-4o-mock' });
const callsOf = ({ calls }: Answer) =>
  calls.map(({ id, name, json }, index) => ({
    index,
    id,
    type: 'function',
    function: { name, arguments: json },
  }));

/** Chat Completions, which is also what OpenAI-compatible servers speak. */
export const openaiChat: Dialect = {
  path: /\/chat\/completions$/,
  read: (body) => ({
    body,
    streams: body.stream === true,
    system: systemIn(body.messages),
    messages: body.messages
      .filter((message: any) => !isSystem(message))
      .map(({ role, content, tool_calls = [], tool_call_id: id }: any) =>
        role === 'tool'
          ? said('user', { results: [{ id, text: textIn(content) }] })
          : said(role, {
              text: textIn(content),
              calls: tool_calls.map((call: any) => call.id),
              files: filesIn(content),
            }),
      ),
    tools: (body.tools ?? []).map((tool: any) => toolOf(tool.function)),
    format:
      body.response_format?.json_schema &&
      checked(body.response_format.json_schema.schema, body.response_format.json_schema.strict),
  }),
  whole(answer) {
    const tool_calls = answer.calls.length > 0 ? callsOf(answer) : undefined;
    const message = { role: 'assistant', content: answer.words.join('') || null, tool_calls };
    return {
      ...head(answer),
      choices: [{ index: 0, message, finish_reason: answer.reason ?? FINISH[answer.finish] }],
      usage,
    };
  },
  events(answer) {
    const deltas = [
      { role: 'assistant', content: '', reasoning_content: answer.thinking },
      ...answer.words.map((content) => ({ content })),
      ...callsOf(answer).map((call) => ({ tool_calls: [call] })),
    ];
    return [
      ...deltas.map((delta) => ({ ...head(answer), choices: [{ index: 0, delta }] })),
      {
        ...head(answer),
        choices: [{ index: 0, delta: {}, finish_reason: answer.reason ?? FINISH[answer.finish] }],
        usage,
      },
    ];
  },
};

function responseOf({ id, words, calls, finish }: Answer) {
  const content = [{ type: 'output_text', text: words.join(''), annotations: [] }];
  const reason = { length: 'max_output_tokens', refusal: 'content_filter' }[finish as string];
  const output: any[] = [
    ...(words.length > 0 ? [{ type: 'message', id: `msg_${id}`, role: 'assistant', content }] : []),
    ...calls.map((call) => ({
      type: 'function_call',
      id: `fc_${call.id}`,
      call_id: call.id,
      name: call.name,
      arguments: call.json,
      status: 'completed',
    })),
  ];
  return {
    id,
    object: 'response',
    created_at: 1,
    model: 'gpt-4o-mock',
    status: reason ? 'incomplete' : 'completed',
    incomplete_details: reason && { reason },
    output,
    usage: { input_tokens: USAGE.input, output_tokens: USAGE.output, total_tokens: 18 },
  };
}

function itemOf({ type, role, content, id, call_id, output }: any) {
  if (type === 'function_call_output')
    return said('user', { results: [{ id: call_id, text: textIn(output) }] });
  if (type === 'function_call') return said('assistant', { calls: [call_id] });
  if (type === 'item_reference') return said('assistant', { calls: /^fc_(.*)/.exec(id)?.slice(1) ?? [] });
  return said(role, { text: textIn(content), files: filesIn(content) });
}

export const openaiResponses: Dialect = {
  path: /\/responses$/,
  read: (body) => ({
    body,
    streams: body.stream === true,
    system: systemIn(body.input),
    messages: body.input.filter((item: any) => !isSystem(item)).map(itemOf),
    // Here a tool is strict unless it says otherwise, and a schema that is not fit for it has every field made required.
    tools: (body.tools ?? []).map((tool: any) => {
      const schema = structuredClone(tool.parameters);
      if (tool.strict === undefined) schema.required = Object.keys(schema.properties ?? {});
      return toolOf({ ...tool, parameters: schema });
    }),
    format: body.text?.format?.schema && checked(body.text.format.schema, body.text.format.strict),
  }),
  whole: responseOf,
  events(answer) {
    const response = responseOf(answer);
    const items = response.output.flatMap((item, output_index) => {
      const at = { item_id: item.id, output_index, content_index: 0 };
      const isText = item.type === 'message';
      const empty = isText ? { content: [] } : { arguments: '' };
      return [
        { type: 'response.output_item.added', output_index, item: { ...item, ...empty } },
        ...(isText
          ? answer.words.map((delta) => ({ type: 'response.output_text.delta', ...at, delta }))
          : [{ type: 'response.function_call_arguments.delta', ...at, delta: item.arguments }]),
        { type: 'response.output_item.done', output_index, item },
      ];
    });
    return [
      { type: 'response.created', response: { ...response, output: [] } },
      ...items,
      { type: `response.${response.status}`, response },
    ];
  },
};
