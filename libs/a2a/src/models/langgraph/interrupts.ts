import { isInvalidResume, type Interrupt } from '@langchain/langgraph';
import { isJsonObject, type JsonObject, type JsonValue } from '../../wire/json.js';
import { problemsInWords, type Problem } from '../../wire/problem.js';

/** An interrupt, with the words to ask it in if they are not its own. */
export type GraphQuestion = Interrupt<unknown> & { text?: string };

interface Action {
  name: string;
  args: unknown;
  description?: string;
}

const TEXT = { type: 'string' };
const object = (properties: JsonObject, required = Object.keys(properties)): JsonObject => ({
  type: 'object',
  properties,
  required,
});

/**
 * Gives the interrupts of LangChain's `humanInTheLoopMiddleware` words, and a schema that keeps out every
 * answer that it would throw at. Other interrupts are left as they are.
 */
export function asReview(interrupt: Interrupt<unknown>): GraphQuestion {
  const { value } = interrupt;
  const given = interrupt.response_schema as JsonObject | undefined;
  if (!isJsonObject(value)) return interrupt;

  if (value.type === 'tool_approval' && given) {
    const choices = (given.oneOf ?? given.anyOf ?? [given]) as { properties?: { type?: JsonObject } }[];
    const allowed = choices.map(({ properties }) => properties?.type?.const);
    return review(interrupt, [value as unknown as Action], [allowed], given, (type) => ({ type }));
  }

  if (given || !Array.isArray(value.actionRequests) || !Array.isArray(value.reviewConfigs)) return interrupt;
  const actions = value.actionRequests as unknown as Action[];
  const configs = value.reviewConfigs as { allowedDecisions?: string[]; argsSchema?: JsonObject }[];
  const allowed = configs.map(({ allowedDecisions = [] }) => allowedDecisions);
  const decisions = configs.map(({ allowedDecisions = [], argsSchema }) => ({
    anyOf: allowedDecisions.map((type) => decision(type, argsSchema)),
  }));
  const list: JsonObject =
    new Set(decisions.map((each) => JSON.stringify(each))).size === 1
      ? { items: decisions[0] ?? {} }
      : { prefixItems: decisions };
  const { length } = actions;
  const schema = object({ decisions: { type: 'array', ...list, minItems: length, maxItems: length } });
  return review(interrupt, actions, allowed, schema, (type) => ({
    decisions: actions.map(() => ({ type })),
  }));
}

function decision(type: string, args: JsonObject = { type: 'object' }): JsonObject {
  const named = { type: { const: type } };
  if (type === 'edit') return object({ ...named, editedAction: object({ name: TEXT, args }) });
  if (type === 'respond') return object({ ...named, message: TEXT });
  return object(type === 'reject' ? { ...named, message: TEXT } : named, ['type']);
}

function review(
  interrupt: Interrupt<unknown>,
  actions: Action[],
  allowed: unknown[][],
  schema: JsonObject,
  forAll: (type: string) => JsonValue,
): GraphQuestion {
  const names = ['approve', 'reject'].filter((type) => allowed.every((types) => types.includes(type)));
  const plain = names.flatMap((type) =>
    [type, type === 'approve' ? 'yes' : 'no'].map((word) => [word, forAll(type)]),
  );
  const described = actions.map(({ name, args, description = '' }) =>
    description.includes(JSON.stringify(args, null, 2))
      ? description
      : `${description}\n${name} ${JSON.stringify(args)}`.trim(),
  );
  const several = actions.length > 1 ? ` for all ${actions.length} calls` : '';
  const how = names.length > 0 ? [`Answer ${names.map((name) => `"${name}"`).join(' or ')}${several}.`] : [];
  return {
    ...interrupt,
    text: [...described, ...how].join('\n\n'),
    response_schema: { ...schema, 'x-plain-answers': Object.fromEntries(plain) as JsonObject } as JsonObject,
  };
}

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
