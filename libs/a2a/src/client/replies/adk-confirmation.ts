// Google's ADK asks for a tool's approval with a function call, and goes on only after a response to each such call.
// Here that becomes an ordinary yes-or-no question, for the app or for a parent's caller.
import { CONFIRMATION, plainAnswer } from '../../tasks/questions/index.js';
import { inputRequestPart } from '../../wire/extensions/structured-input.js';
import { type JsonObject, objectOf } from '../../wire/json.js';
import type { Part } from '../../wire/types.js';

const NAME = 'adk_request_confirmation';
/** The hint of a tool that has none of its own, which is meant for programmers. */
const STOCK_HINT = /^Please approve or reject the tool call /;

/** The parts of a status as a question with a form, if they ask for confirmations and nothing else. */
export function asQuestion(status: Part[]): Part[] {
  const calls = confirmationsIn(status);
  if (calls.length === 0) return status;
  const id = calls.map((call) => call.id as string).join();
  // ADK means the gate for a human, so no model may pass it.
  return [
    { text: calls.map(wording).join('\n') },
    inputRequestPart({ id, schema: CONFIRMATION, fromPerson: true }),
  ];
}

/** A yes or a no as ADK wants it. Anything else goes as it is, and ADK asks again. */
export function asAnswer(status: Part[], answer: Part[]): Part[] {
  const calls = confirmationsIn(status);
  if (calls.length === 0) return answer;
  const said = plainAnswer(CONFIRMATION, answer) ?? answer[0]?.data;
  const response = typeof said === 'boolean' ? { confirmed: said } : objectOf(said);
  if (typeof response.confirmed !== 'boolean') return answer;
  return calls.map(({ id = null }) => ({
    data: { id, name: NAME, response },
    metadata: { adk_type: 'function_response' },
  }));
}

function confirmationsIn(status: Part[]): JsonObject[] {
  const calls = status
    .filter(({ metadata }) => metadata?.adk_type === 'function_call')
    .map(({ data }) => objectOf(data));
  return calls.every(({ id, name }) => name === NAME && typeof id === 'string') ? calls : [];
}

function wording({ args }: JsonObject): string {
  const { originalFunctionCall, toolConfirmation } = objectOf(args);
  const tool = objectOf(originalFunctionCall);
  const { hint } = objectOf(toolConfirmation);
  const question = `Run ${JSON.stringify(tool.name)} with ${JSON.stringify(tool.args ?? {})}?`;
  return typeof hint === 'string' && hint && !STOCK_HINT.test(hint) ? `${hint} ${question}` : question;
}
