import { randomUUID } from 'node:crypto';
import {
  INVALID_PARAMS,
  inputRequired,
  ProtocolError,
  type CallToolRequestParams,
  type CallToolResult,
  type InputRequiredResult,
  type ListToolsResult,
  type ServerContext,
} from '@modelcontextprotocol/server';
import type { Gate } from '../../protocol/gate.js';
import { rejection } from '../../../tasks/intake/index.js';
import { A2aError, jsonRpcStatus, quote } from '../../../wire/errors.js';
import type { JsonObject } from '../../../wire/json.js';
import { isFinal } from '../../../wire/states.js';
import type { SendRequest } from '../../../wire/types.js';
import { formsInCall, hasFile, inputRequestsOf } from '../results/forms.js';
import { hasInvalidInput, problemsOf } from '../results/snapshot.js';
import { errorResult, toolResult } from '../results/tool-result.js';
import { CONTINUE_TASK } from '../tools/continue-task.js';
import type { Tool } from '../tools/toolbox.js';
import { continueByForm, continueByTool, requestStateOf, type CallEnd } from './continuing.js';
import { extensionNeeded, type Exchange } from './exchange.js';
import { afterMessage, cancelOnClose, contextOfCall } from './task-actions.js';
import { handleOf } from './task-methods.js';

/** Answers `tools/list`. */
export function listTools({ served, toolbox, call }: Exchange): Promise<ListToolsResult> {
  return served.operations.perform(call, 'GetExtendedAgentCard', async (gate) => {
    await gate.admit();
    const tools = [];
    for (const tool of toolbox.all) if (await isVisible(gate, tool)) tools.push(tool.listed);
    return { tools: [...tools, CONTINUE_TASK] };
  });
}

/** Answers `tools/call`, which begins a task or goes on with one. */
export async function callTool(
  exchange: Exchange,
  { name, arguments: given = {} }: CallToolRequestParams,
  { mcpReq }: ServerContext,
): Promise<CallToolResult | InputRequiredResult> {
  const args = given as JsonObject;
  const state = mcpReq.requestState<string>();
  try {
    let end: CallEnd;
    if (state !== undefined) end = await continueByForm(exchange, name, state, mcpReq.inputResponses);
    else if (name === CONTINUE_TASK.name) end = await continueByTool(exchange, args);
    else end = await begin(exchange, name, args, contextOfCall(exchange, mcpReq.id));
    return resultOf(exchange, name, end);
  } catch (error) {
    // A model can mend these. The others are for its client, which acts on their HTTP status.
    if (error instanceof A2aError && jsonRpcStatus(error) === 200) return errorResult(error.message);
    throw error;
  }
}

/** The best that this client takes: a form, or else a task handle, or else words that point the model to `continue-task`. */
function resultOf(
  { toolbox, takesForms, takesHandles }: Exchange,
  name: string,
  { snapshot, note, isClosed }: CallEnd,
): CallToolResult | InputRequiredResult {
  const { task, skill, question } = snapshot;
  const forms = takesForms && !isClosed ? formsInCall(snapshot) : [];
  if (question && forms.length > 0) {
    const requestState = requestStateOf(snapshot, question.id, name);
    return inputRequired({ inputRequests: inputRequestsOf(forms), requestState });
  }
  // A handle has no place for a note or a file. The SDK demands `content` of every result.
  if (takesHandles && !isFinal(task.status.state) && !note && !hasFile(question))
    return { resultType: 'task', ...handleOf(snapshot), content: [] };
  const isTyped = toolbox.named(name)?.output.schema !== undefined;
  return toolResult(snapshot, { output: toolbox.of(skill)?.output, isTyped, note });
}

function begin(exchange: Exchange, name: string, args: JsonObject, contextId?: string): Promise<CallEnd> {
  const { served, toolbox, call } = exchange;
  return served.operations.perform(call, 'SendMessage', async (gate, span) => {
    const tool = toolbox.named(name);
    if (!tool) return refuseUnknown(gate, name);
    const request = await requestFor(exchange, tool, args, contextId).catch(async (error: unknown) => {
      // A caller that the guards refuse learns nothing else.
      if (!(await isVisible(gate, tool))) return refuseUnknown(gate, name);
      await gate.admit(tool.skill);
      throw error;
    });
    try {
      const accepted = await served.operations.take(gate, span, request, false);
      cancelOnClose(exchange, accepted);
      const snapshot = await afterMessage(exchange, accepted, request);
      if (!hasInvalidInput(snapshot)) return { snapshot };
      // The handler or a pipe has found the input wrong. A model calls again, and would leave this task waiting.
      const head = await served.engine.log.head(snapshot.task.id);
      if (head) await served.engine.cancel(head, { text: 'The input is not valid.' });
      throw rejection(problemsOf(snapshot));
    } catch (error) {
      if (!(error instanceof A2aError) || error.violations.length === 0) throw error;
      if (!(await isVisible(gate, tool))) return refuseUnknown(gate, name);
      throw rejection(
        error.violations.map(({ field, description }) => ({
          pointer: tool.input.pointerTo(field),
          message: description,
        })),
      );
    }
  });
}

async function requestFor(
  { takesHandles }: Exchange,
  { skill, input, isTasksOnly }: Tool,
  args: JsonObject,
  contextId?: string,
): Promise<SendRequest> {
  if (isTasksOnly && !takesHandles) throw extensionNeeded();
  const parts = await input.toParts(args);
  const metadata = { skillId: skill.id, skillVersion: skill.version };
  return { message: { messageId: randomUUID(), role: 'ROLE_USER', parts, contextId, metadata } };
}

async function isVisible(gate: Gate, { skill }: Tool): Promise<boolean> {
  return skill.description.visibility === 'public' || gate.isIdentified(skill);
}

async function refuseUnknown(gate: Gate, name: string): Promise<never> {
  await gate.admit();
  throw new ProtocolError(INVALID_PARAMS, `There is no tool ${quote(name)}.`);
}
