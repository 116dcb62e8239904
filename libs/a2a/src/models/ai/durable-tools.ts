import { types } from 'node:util';
import { Logger } from '@nestjs/common';
import type { JSONValue, Tool, ToolCallRepairFunction, ToolSet } from 'ai';
import { isRunOver, TaskException, UsageError } from '../../tasks/exceptions.js';
import type { TaskContext } from '../../tasks/task-context.js';
import { DOUBT_WORDS, isInDoubt } from '../../tasks/state/index.js';
import { hidesDoubt, mayHaveActed, ownStep, recordOfStep } from '../../tasks/workflow/index.js';
import { traced } from '../../platform/telemetry/spans.js';
import type { JsonObject } from '../../wire/json.js';
import { REPEATED_CALL } from '../input/repeated-call.js';
import { asJson, jsonOf, type ToolOutcome } from './answer-record.js';
import type { Approvals } from './approvals.js';
import type { CallsInDoubt } from './calls-in-doubt.js';
import { calledSkillOf, repeatCheckOf, type WrittenCalls } from './changed-tools.js';

type CallOptions = Parameters<NonNullable<Tool['execute']>>[1];

/** One run of `runAgent`, as its tools see it. */
export interface ToolLoop {
  task: TaskContext;
  approvals: Approvals;
  /** Aborts when nobody waits for the loop any more. */
  signal: AbortSignal;
  inDoubt: CallsInDoubt;
  /** The tool calls of the model's latest answer. */
  readonly written: WrittenCalls | undefined;
  nameOf(toolCallId: string): string;
  /** Throws `error` out of `runAgent`. Thrown in a tool, the SDK would show it to the model and go on. */
  escape(error: unknown): Promise<never>;
}

const NOT_REPEATED: ToolOutcome = { error: REPEATED_CALL };

/** With no step inside it, the tool has no key that would make a second try safe. */
const CUT_SHORT = { error: `The call was cut short.\n${DOUBT_WORDS.uncertain}`, isUncertain: true };

const TASK = Symbol('task');

/** The task for which `runAgent` calls a tool. */
export function taskIn(options: object): TaskContext | undefined {
  return (options as { [TASK]?: TaskContext })[TASK];
}

/** The same tools, each of which asks for the approval that it needs, and runs once for each call. */
export function durableTools(tools: ToolSet, loop: ToolLoop): ToolSet {
  const entries = Object.entries(tools).map(([name, tool]) => {
    if (!tool.execute) {
      if (tool.type === 'provider') return [name, tool];
      throw new TypeError(`runAgent cannot run the tool ${name}. Give it an execute function.`);
    }
    const execute = async (input: unknown, options: CallOptions): Promise<unknown> => {
      const outcome = await call(loop, name, tool, input, options).catch((error: unknown) =>
        loop.escape(error),
      );
      if (outcome.error !== undefined) throw new Error(outcome.error);
      return outcome.output;
    };
    return [
      name,
      {
        ...tool,
        needsApproval: loop.approvals.needsApproval(tool),
        execute,
        toModelOutput: tool.toModelOutput ?? toModelOutput,
      },
    ];
  });
  return Object.fromEntries(entries) as ToolSet;
}

/** A repair is often a model call, so a rerun gets the recorded one. A repair that throws has mended nothing. */
export function durableRepair(
  repair: ToolCallRepairFunction<ToolSet>,
  loop: ToolLoop,
): ToolCallRepairFunction<ToolSet> {
  const { task, signal } = loop;
  return (options) =>
    ownStep(task, `${loop.nameOf(options.toolCall.toolCallId)} repair`, async () => {
      try {
        const repaired = await repair(options);
        return repaired && (loop.written?.withFields(repaired) ?? repaired);
      } catch (error) {
        if (signal.aborted || isForTheTask(error)) throw error;
        new Logger('runAgent').warn(
          `Task ${task.id}: a tool call was not repaired: ${JSON.stringify(String(error))}`,
        );
        return null;
      }
    }).then(
      (repaired) => repaired && (loop.written?.note(repaired) ?? repaired),
      (error: unknown) => loop.escape(error),
    );
}

async function call(
  loop: ToolLoop,
  name: string,
  tool: Tool,
  parsed: unknown,
  options: CallOptions,
): Promise<ToolOutcome> {
  const { task, approvals, signal } = loop;
  const { toolCallId } = options;
  const stepName = `${loop.nameOf(toolCallId)} ${name}`;
  if (!(await approvals.allow(name, toolCallId)))
    return { error: 'This call was not approved, and did not run. Do not try it again.' };
  const record = recordOfStep(task, stepName);
  if (!record?.outcome) loop.written?.assertSameFields(toolCallId);
  const wasCutShort = record !== undefined && isInDoubt(record);

  const input = (): unknown => approvals.inputOf(toolCallId, parsed);
  const skill = calledSkillOf(tool);
  // Nothing shows what another agent does, and nobody is asked to approve a read.
  const hasEffect = skill !== undefined || approvals.isNeeded(toolCallId);
  const judge = (outcome: ToolOutcome, changes?: boolean): { stands: true; changes?: boolean } => ({
    stands: true,
    changes: (outcome.error === undefined ? hasEffect || changes : outcome.isUncertain) || undefined,
  });
  const isRepeat = (): boolean => loop.inDoubt.has(name, parsed);
  if (skill) {
    // An earlier turn may come out of its doubt between two runs.
    const isRefused = await ownStep(task, repeatCheckOf(stepName), isRepeat, { added: true });
    const outcome = isRefused ? NOT_REPEATED : await skill.call(input() as JsonObject, task, stepName);
    if (outcome.isUncertain) loop.inDoubt.add(name, parsed);
    // Later turns of the conversation look for it here.
    return ownStep(task, stepName, () => outcome, { added: true, judge });
  }

  const attributes = {
    'gen_ai.operation.name': 'execute_tool',
    'gen_ai.tool.name': name,
    'gen_ai.tool.call.id': toolCallId,
  };
  const withTask = { ...options, [TASK]: task };
  const outcome = await ownStep(
    task,
    stepName,
    async (): Promise<ToolOutcome> => {
      if (isRepeat()) return NOT_REPEATED;
      if (wasCutShort && hasEffect && !record.hasInner) return CUT_SHORT;
      try {
        const run = (): Promise<unknown> => lastOf(tool.execute?.(input(), withTask));
        const output = await traced(`execute_tool ${name}`, { attributes }, run);
        // Many tools give their errors as results.
        if (!hidesDoubt(task)) return { output };
        const warned = tool.toModelOutput ? output : { result: output, warning: DOUBT_WORDS.uncertain };
        return { output: warned, isUncertain: true };
      } catch (error) {
        if (signal.aborted || isForTheTask(error)) throw error;
        const message = errorInWords(error);
        new Logger('runAgent').warn(`Task ${task.id}: the tool ${name} failed: ${message}`);
        if (!wasCutShort && !mayHaveActed(task, error)) return { error: message };
        return { error: `${message}\n${DOUBT_WORDS.uncertain}`, isUncertain: true };
      }
    },
    { judge, isWatched: true, acts: hasEffect },
  );
  if (outcome.isUncertain) loop.inDoubt.add(name, parsed);
  return outcome;
}

/** For a tool that does not say how a model is to see its result. */
export function toModelOutput({
  output,
}: {
  output: unknown;
}): Awaited<ReturnType<NonNullable<Tool['toModelOutput']>>> {
  const value = jsonOf(output) as JSONValue;
  return typeof value === 'string' ? { type: 'text', value } : { type: 'json', value };
}

/** Database and HTTP clients often throw plain objects. Their other fields may hold a request and its credentials. */
function errorInWords(error: unknown): string {
  if (typeof error !== 'object' || error === null) return String(error);
  if (types.isNativeError(error) || error instanceof Error) return error.message;
  return JSON.stringify(
    Object.fromEntries(Object.entries(error).filter(([, value]) => typeof value !== 'object')),
    asJson,
  );
}

/** Invalid input is the model's to correct, since the caller cannot change a recorded call. */
function isForTheTask(error: unknown): boolean {
  const kinds = [TaskException, UsageError];
  return isRunOver(error) || kinds.some((kind) => error instanceof kind);
}

/** A tool may yield results as it goes, of which the last counts. */
async function lastOf(result: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(result))) return result;
  let last: unknown;
  for await (const value of result as AsyncIterable<unknown>) last = value;
  return last;
}
