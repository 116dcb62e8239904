import { randomUUID } from 'node:crypto';
import {
  INVALID_PARAMS,
  ProtocolError,
  type CallToolRequestParams,
  type CallToolResult,
  type InputRequiredResult,
  type ServerContext,
} from '@modelcontextprotocol/server';
import type { Gate } from '../../protocol/gate.js';
import { rejection } from '../../tasks/intake/index.js';
import { jsonRpcStatus } from '../../wire/error-forms.js';
import { A2aError, quote } from '../../wire/errors.js';
import type { JsonObject } from '../../wire/json.js';
import type { Problem } from '../../wire/problem.js';
import type { SendRequest } from '../../wire/types.js';
import { canElicit, elicitation, problemsOf } from '../results/elicitation.js';
import { errorResult, toolResult } from '../results/tool-result.js';
import { CONTINUE_TASK } from '../tools/continue-task.js';
import type { Tool } from '../tools/toolbox.js';
import { contextOfCall } from './cancellation.js';
import { continueByForm, continueByTool, type Outcome } from './continuing.js';
import type { Exchange } from './exchange.js';
import { isVisible } from './list-tools.js';
import { afterMessage, type Progress } from './waiting.js';

/** Answers `tools/call`, which begins a task or goes on with one. */
export async function callTool(
  exchange: Exchange,
  params: CallToolRequestParams,
  context: ServerContext,
): Promise<CallToolResult | InputRequiredResult> {
  const { name } = params;
  const { toolbox } = exchange;
  try {
    const { standing, note, mayElicit = true } = await dispatch(exchange, params, context);
    const form = mayElicit && canElicit(context) && elicitation(standing, name);
    const isTyped = toolbox.named(name)?.output.schema !== undefined;
    return form || toolResult(standing, { output: toolbox.of(standing.skill)?.output, isTyped, note });
  } catch (error) {
    // A model can mend these. The others are for its client, which acts on their HTTP status.
    if (error instanceof A2aError && jsonRpcStatus(error) === 200) return errorResult(error.message);
    throw error;
  }
}

function dispatch(
  exchange: Exchange,
  params: CallToolRequestParams,
  context: ServerContext,
): Promise<Outcome> {
  const { name } = params;
  const args = (params.arguments ?? {}) as JsonObject;
  const { id, inputResponses } = context.mcpReq;
  const progress = progressOf(params, context);
  const state = context.mcpReq.requestState<string>();
  if (state !== undefined) return continueByForm(exchange, { name, state, inputResponses }, progress);
  if (name === CONTINUE_TASK.name) return continueByTool(exchange, args, progress);

  const { served, toolbox, call } = exchange;
  return served.operations.perform(call, 'SendMessage', async (gate, span) => {
    const tool = toolbox.named(name);
    if (!tool) return refuseUnknown(gate, name);
    const request = await requestFor(gate, tool, args, contextOfCall(call, id));
    try {
      const accepted = await served.operations.take(gate, span, request, false);
      const standing = await afterMessage(exchange, accepted, request, progress);
      if (standing.question?.kind !== 'input') return { standing };
      // The handler or a pipe has found the input wrong. A model calls again, and would leave this task waiting.
      const head = await served.engine.log.head(standing.task.id);
      if (head) await served.engine.cancel(head, { text: 'The input is not valid.' });
      throw rejection(problemsOf(standing));
    } catch (error) {
      if (!(error instanceof A2aError) || error.violations.length === 0) throw error;
      if (!(await isVisible(gate, tool))) return refuseUnknown(gate, name);
      throw rejection(error.violations.map(({ field, description }) => problemIn(tool, field, description)));
    }
  });
}

async function requestFor(
  gate: Gate,
  tool: Tool,
  args: JsonObject,
  contextId?: string,
): Promise<SendRequest> {
  const { skill, input } = tool;
  try {
    const parts = await input.toParts(args);
    const metadata = { skillId: skill.id, skillVersion: skill.version };
    return { message: { messageId: randomUUID(), role: 'ROLE_USER', parts, contextId, metadata } };
  } catch (error) {
    // A caller that the guards refuse learns nothing else.
    if (!(await isVisible(gate, tool))) return refuseUnknown(gate, tool.name);
    await gate.admit(skill);
    throw error;
  }
}

async function refuseUnknown(gate: Gate, name: string): Promise<never> {
  await gate.admit();
  throw new ProtocolError(INVALID_PARAMS, `There is no tool ${quote(name)}.`);
}

function problemIn({ input }: Tool, pointer: string, message: string): Problem {
  return { pointer: input.pointerTo(pointer), message };
}

function progressOf({ _meta }: CallToolRequestParams, { mcpReq }: ServerContext): Progress {
  const progressToken = _meta?.progressToken;
  if (progressToken === undefined) return undefined;
  let count = 0;
  return (message) => {
    const params = { progressToken, progress: ++count, message };
    // A client that has left misses nothing.
    mcpReq.notify({ method: 'notifications/progress', params }).catch(() => undefined);
  };
}
