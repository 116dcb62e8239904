import { jsonSchema, type Tool } from 'ai';
import { mayHaveRun } from '../../client/errors.js';
import {
  AgentCallError,
  defineSkill,
  type AgentClient,
  type AgentHeaders,
  type AgentReply,
  type CallOptions,
  type RemoteSkill,
} from '../../client/index.js';
import { dataOf, textOf } from '../../content/parts.js';
import { contractFor, fromJsonSchema } from '../../contracts/index.js';
import { modelForm } from '../input/model-form.js';
import { withSafeNames } from '../input/safe-names.js';
import { checkKnown } from '../../platform/settings/known-options.js';
import { LONGEST_TIMER_MS } from '../../platform/settings/longest-timer.js';
import { isWarned } from '../../tasks/state/index.js';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import { isActive, isFinal } from '../../wire/states.js';
import type { ToolOutcome } from './answer-record.js';
import { calledSkills } from './changed-tools.js';
import { taskIn } from './durable-tools.js';
import { validated } from './structured-output.js';

/** Options of `agentTools`. */
export interface AgentToolsOptions {
  /** The ids of the skills to make tools of. Default: all on the card. */
  skills?: readonly string[];
  /** Whether each call of these tools needs approval first. Default: `false`. */
  needsApproval?: boolean;
  /**
   * How long a call waits for its task. One that is not over by then goes on alone, and the model is told so.
   * Default: 10 s, and under `runAgent` no limit.
   */
  waitMs?: number;
  /** Sent with each call, beside the client's own: the credentials of the user whom the model works for. */
  headers?: AgentHeaders;
}

type Called = Pick<ToolOutcome, 'isUncertain'> & { output: unknown };

const DEFAULT_WAIT_MS = 10_000;

const TEXT_INPUT: JsonObject = {
  type: 'object',
  properties: { text: { type: 'string', description: 'The request, in words that need no other context.' } },
  required: ['text'],
};

/**
 * A tool for each skill of another agent, named by the skill's id. Under `runAgent` each call is a child
 * of the task: it is made once, a cancel passes down, and its questions pass up.
 */
export async function agentTools(
  client: AgentClient,
  options: AgentToolsOptions = {},
): Promise<Record<string, Tool<JsonObject, unknown>>> {
  checkKnown(options, { skills: true, needsApproval: true, waitMs: true, headers: true }, 'agentTools');
  const { skills: wanted, needsApproval, waitMs, headers } = options;
  if (waitMs !== undefined && !(Number.isInteger(waitMs) && waitMs >= 0 && waitMs <= LONGEST_TIMER_MS))
    throw new Error(
      `agentTools: waitMs must be a whole number of milliseconds, from 0 to ${LONGEST_TIMER_MS}.`,
    );
  const skills = await client.skills({ headers });
  const ids = skills.map(({ id }) => id);
  const missing = wanted?.find((id) => !ids.includes(id));
  if (missing !== undefined)
    throw new Error(`agentTools: the agent's card has no skill "${missing}". It has: ${ids.join(', ')}.`);
  const chosen = skills.filter(({ id }) => wanted?.includes(id) ?? true);
  const named = withSafeNames(chosen, 'tool', ({ id }) => id);
  return Object.fromEntries(
    named.map(([name, skill]) => [name, { ...toolOf(client, skill, { waitMs, headers }), needsApproval }]),
  );
}

function toolOf(
  client: AgentClient,
  { id, version, description, inputSchema }: RemoteSkill,
  { waitMs, headers }: AgentToolsOptions,
): Tool<JsonObject, unknown> {
  const form = modelForm(inputSchema ?? TEXT_INPUT);
  const schema = fromJsonSchema(inputSchema ?? TEXT_INPUT);

  // What does not fit goes back to the model, and not as a question to the caller.
  const validate = async (filled: unknown) => {
    const value = form.read(filled as JsonValue) as JsonObject;
    const result = await validated(contractFor(schema), form.dataIn(value) ?? null);
    return result.success ? { ...result, value } : result;
  };
  const call = (input: JsonObject, options: CallOptions): Promise<Called> =>
    (inputSchema
      ? client.call(defineSkill({ id, version, input: schema }), form.dataIn(input) ?? null, options)
      : client.call(defineSkill({ id, version }), input.text as string, options)
    ).then(
      (reply) => ({ output: resultOf(reply), isUncertain: isWarned(reply.task?.status) || undefined }),
      (error: unknown) => ({ output: unfinished(error) }),
    );

  const execute: Tool<JsonObject, unknown>['execute'] = (input, options) =>
    call(input, {
      signal: options.abortSignal,
      parent: taskIn(options),
      headers,
      waitMs: waitMs ?? (taskIn(options) ? undefined : DEFAULT_WAIT_MS),
    }).then(({ output }) => output);
  calledSkills.set(execute, {
    call: (input, parent, key) => outcomeOf(call(input, { parent, key, headers, waitMs })),
    schema: inputSchema,
    dataIn: (written) => form.dataIn(form.read(written)),
  });
  return {
    description,
    inputSchema: jsonSchema(form.schema as object, { validate }),
    // OpenAI would otherwise make every field required.
    strict: false,
    execute,
  };
}

/** A task that is not over has not failed. A model that was told so would start another, or tell its user so. */
function unfinished(error: unknown): object {
  if (
    !(error instanceof AgentCallError && error.reason === 'not-completed' && error.state) ||
    isFinal(error.state) ||
    error.errors.length > 0
  )
    throw error;
  const { state, taskId, text } = error;
  const note = 'The request was accepted, and is not over yet. Tell the user so, and do not send it again.';
  return isActive(state)
    ? { status: 'working', taskId, note }
    : { status: 'waiting', taskId, question: text, note };
}

async function outcomeOf(call: Promise<Called>): Promise<ToolOutcome> {
  try {
    return await call;
  } catch (error) {
    if (!(error instanceof AgentCallError)) throw error;
    // A model that heard of a failure while the child may be at work would start a second.
    if (error.reason !== 'not-completed' && (error.taskId !== undefined || mayHaveRun(error))) throw error;
    return { error: error.message };
  }
}

function resultOf({ text, data, files, task }: AgentReply): unknown {
  const artifacts = task?.artifacts ?? [];
  const response = artifacts.find(({ artifactId }) => artifactId === 'response');
  // A skill that streams a list sends each item as a part.
  const items = dataOf(response?.parts ?? []);
  const value = items.length > 1 ? items : data;
  const copies = new Set(items.map((item) => JSON.stringify(item)));
  const words = text
    .split('\n')
    .filter((line) => !copies.has(line))
    .join('\n');
  const beside = response ? artifacts.filter((artifact) => artifact !== response) : [];
  const more = {
    artifacts: beside.flatMap(({ artifactId, name = artifactId, parts }) => {
      const [said, held] = [textOf(parts), dataOf(parts)];
      return said || held.length > 0
        ? { name, text: said || undefined, data: held.length > 1 ? held : held[0] }
        : [];
    }),
    files: files.map(({ name, mediaType }) => ({ name, mediaType })),
  };
  const given = Object.entries(more).filter(([, list]) => list.length > 0);
  if (given.length === 0 && (value === undefined || !words)) return value === undefined ? words : value;
  return { text: words || undefined, data: value, ...Object.fromEntries(given) };
}
