import { hash } from 'node:crypto';
import { once } from 'node:events';
import { Logger } from '@nestjs/common';
import {
  stepCountIs,
  streamText,
  type ModelMessage,
  type StepResult,
  type TextStreamPart,
  type ToolSet,
} from 'ai';
import { content, type Content } from '../../content/content.js';
import type { Schema } from '../../contracts/index.js';
import { isTextFile, refusesFile, unreadable } from '../input/caller-input.js';
import { checkKnown } from '../../platform/settings/known-options.js';
import { isRunOver, TaskFailedException, UsageError } from '../../tasks/exceptions.js';
import { inputOf, recordOfStep, scopeOf } from '../../tasks/workflow/index.js';
import type { AnsweredBy } from '../../tasks/store.js';
import type { TaskContext } from '../../tasks/task-context.js';
import { isSummary } from './answer-record.js';
import { Approvals } from './approvals.js';
import { CallsInDoubt } from './calls-in-doubt.js';
import { WrittenCalls } from './changed-tools.js';
import { conversationOf, messagesOf, type Conversation } from './conversation.js';
import { durableRepair, durableTools, type ToolLoop } from './durable-tools.js';
import { wrapped } from './language-model.js';
import { RecordedCall, tryOf, type AnswerCheck } from './recorded-call.js';
import { ResponseText } from './response-text.js';
import { askInForm, outputOf } from './structured-output.js';

/** The settings of the AI SDK's `streamText`, none of which is needed but `model`. */
export type RunAgentSettings<Tools extends ToolSet = ToolSet> = Omit<
  Parameters<typeof streamText<Tools>>[0],
  'prompt' | 'messages' | 'output' | 'experimental_output'
> & {
  /** In place of the conversation so far. */
  prompt?: string | ModelMessage[];
  /** In place of the conversation so far. */
  messages?: ModelMessage[];
  /** Makes the result data: one of the SDK's, such as `Output.object({ schema })`, or a DTO. */
  output?: { responseFormat: PromiseLike<unknown> } | Schema;
};

/** Options of `runAgent`. */
export interface RunAgentOptions {
  /** Whose answer approves a tool call, as in `ask`'s `answeredBy`. Default: `'caller'`. */
  approvedBy?: AnsweredBy;
  /** Tells this call from others of its task, on every run. Default: its prompt, which must then stay the same. */
  key?: string;
}

/** The result of a loop's first step. The id keeps apart the steps of loops that run side by side. */
interface Start {
  id: string;
  conversation?: Conversation;
  /** The settings that make up the prompt. A loop keeps those that it began with. */
  prompt?: Partial<RunAgentSettings>;
}

const MAX_MODEL_CALLS = 20;
/** By name, since a later run has only a copy of the error. */
const PROVIDER_ERROR = /^AI_(APICall|UnsupportedFunctionality)Error$/;

/**
 * Runs a model's tool loop on the conversation so far, and gives the result for the skill to return.
 * Meanwhile its text streams. Each model call and each tool call is recorded, so a rerun repeats none.
 */
export async function runAgent<Tools extends ToolSet = ToolSet>(
  settings: RunAgentSettings<Tools>,
  task: TaskContext,
  options: RunAgentOptions = {},
): Promise<Content> {
  // A misspelt `approvedBy` would let callers approve their own calls.
  checkKnown(options, { approvedBy: ['caller', 'person', 'app'], key: true }, 'runAgent');
  const { id, conversation, prompt } = await start(settings as RunAgentSettings, task, options.key);
  return scopeOf(task).replay.loop(async () => {
    const inDoubt = new CallsInDoubt(settings.tools);
    const messages = conversation && {
      messages: await messagesOf(task, conversation, inDoubt, settings.tools),
    };
    const loop = new Loop(
      id,
      task,
      { ...(settings as RunAgentSettings), ...prompt, ...messages },
      inDoubt,
      options,
    );
    try {
      return await loop.run();
    } catch (error) {
      const isAboutInput = messages && PROVIDER_ERROR.test((error as Error)?.name) && loop.calls.length === 1;
      const binary = isAboutInput ? inputOf(task).files.filter((file) => !isTextFile(file)) : [];
      if (binary.length === 0 || !refusesFile(error)) throw error;
      new Logger('runAgent').warn(`Task ${task.id}: ${(error as Error).message}`);
      throw unreadable(binary, error);
    }
  });
}

/**
 * With no key, the first step is named by the prompt, so that each loop finds its own records in any order. Another
 * prompt in its place may be other work or the same in other words, and makes the task stuck like any other new step.
 */
async function start(settings: RunAgentSettings, task: TaskContext, key: string | undefined): Promise<Start> {
  const given = settings.prompt ?? settings.messages;
  const digest = (): string => hash('sha256', JSON.stringify(given, hashingBytes)).slice(0, 16);
  const unkeyed = (): string =>
    `with no key, on the ${given === undefined ? 'conversation' : `prompt ${digest()}`}`;
  const kept = ['system', 'instructions', ...(key === undefined ? [] : ['prompt', 'messages'])];
  const prompt = Object.entries(settings).filter(
    ([name, value]) => kept.includes(name) && value !== undefined,
  );
  try {
    return await task.step(`runAgent ${key === undefined ? unkeyed() : JSON.stringify(key)}`, (step) => ({
      id: step.idempotencyKey.slice(0, 8),
      ...(given === undefined && { conversation: conversationOf(task) }),
      prompt: Object.fromEntries(prompt),
    }));
  } catch (error) {
    if (error instanceof UsageError) error.message += ' For runAgent, give each call a key of its own.';
    throw error;
  }
}

function hashingBytes(this: Record<string, unknown>, key: string, json: unknown): unknown {
  const given = this[key];
  return given instanceof Uint8Array ? hash('sha256', given) : json;
}

class Loop implements ToolLoop {
  readonly calls: RecordedCall[] = [];
  readonly approvals: Approvals;
  readonly signal: AbortSignal;
  private readonly stopper = new AbortController();
  private fail!: (error: unknown) => void;

  constructor(
    private readonly id: string,
    readonly task: TaskContext,
    private readonly settings: RunAgentSettings,
    readonly inDoubt: CallsInDoubt,
    { approvedBy }: RunAgentOptions,
  ) {
    this.approvals = new Approvals(task, approvedBy, (toolCallId) => this.nameOf(toolCallId));
    this.signal = AbortSignal.any([task.signal, this.stopper.signal, settings.abortSignal ?? []].flat());
  }

  get written(): WrittenCalls | undefined {
    return this.calls.at(-1)?.written;
  }

  /** Some servers number their calls afresh in each answer. */
  nameOf(toolCallId: string, turn = this.calls.length): string {
    return `ai:${this.id} tool ${turn} ${toolCallId}`;
  }

  async escape(error: unknown): Promise<never> {
    this.fail(error);
    if (!this.signal.aborted) await once(this.signal, 'abort');
    throw error;
  }

  async run(): Promise<Content> {
    try {
      return await new Promise((resolve, reject) => {
        this.fail = reject;
        this.converse().then(resolve, reject);
      });
    } catch (error) {
      // A run that ends for a question lets the tools that are under way finish, so that they are recorded.
      if (!isRunOver(error)) this.stopper.abort(error);
      await this.calls.at(-1)?.fail(error);
      throw this.task.signal.aborted ? this.task.signal.reason : error;
    }
  }

  private async converse(): Promise<Content> {
    const { settings, task } = this;
    const { toolApproval } = settings as { toolApproval?: never };
    const repairs = Object.entries(settings).flatMap(([name, repair]) =>
      /^(experimental_)?repairToolCall$/.test(name) && repair
        ? [[name, durableRepair(repair as never, this)]]
        : [],
    );
    const output = settings.output && (await outputOf(settings.output));
    const check: AnswerCheck | undefined =
      output &&
      ((text, { finishReason }) =>
        output.parseCompleteOutput({ text }, { finishReason: finishReason.unified } as never));
    const result = streamText({
      onError: () => undefined,
      ...(settings as Parameters<typeof streamText>[0]),
      ...(toolApproval === undefined
        ? {}
        : { toolApproval: this.approvals.toolApproval(toolApproval) as never }),
      ...(Object.fromEntries(repairs) as object),
      stopWhen: settings.stopWhen ?? stepCountIs(MAX_MODEL_CALLS),
      tools: settings.tools && durableTools(settings.tools, this),
      output,
      abortSignal: this.signal,
      prepareStep: async (step) => {
        const prepared = await settings.prepareStep?.(step);
        const call = this.nextCall(step.steps, check);
        const model = wrapped(prepared?.model ?? step.model, {
          specificationVersion: 'v3',
          transformParams: askInForm,
          wrapStream: ({ model: inner, params }) => call.stream(inner, params),
        });
        return { ...prepared, model };
      },
    });
    const response = new ResponseText(task);
    await this.follow(result.fullStream, response, !output).finally(() => response.flush());

    const steps = await result.steps;
    const last = steps.at(-1);
    this.assertAnswered(last, steps.length);
    if (output) return content({ data: await result.output });
    const files = (last?.files ?? []).map(({ mediaType, uint8Array: bytes }) => ({
      name: 'file',
      mediaType,
      bytes,
    }));
    const text = (last?.content ?? [])
      .map((part) => (part.type === 'text' && !isSummary(part.providerMetadata) ? part.text : ''))
      .join('');
    return files.length > 0 ? content({ text: text || undefined, files }) : text;
  }

  /** `before` are the turns so far, as the SDK has read them on this run. */
  private nextCall(before: StepResult<ToolSet>[], check: AnswerCheck | undefined): RecordedCall {
    const { id, task, calls } = this;
    const turn = calls.length + 1;
    const name = `ai:${id} model ${turn}`;
    if (!recordOfStep(task, name)?.outcome)
      for (const [index, { toolCalls }] of before.entries())
        for (const { invalid, toolCallId } of toolCalls)
          if (invalid) calls[index]?.written.assertNeverRan(toolCallId);
    const written = new WrittenCalls(task, this.settings.tools, (toolCallId) =>
      this.nameOf(toolCallId, turn),
    );
    const call = new RecordedCall(task, name, written, check);
    calls.push(call);
    return call;
  }

  /** Only the app's own `stopWhen` may end the loop at a turn that calls tools. */
  private assertAnswered(last: StepResult<ToolSet> | undefined, turns: number): void {
    const { tools, stopWhen } = this.settings;
    const names = last?.toolCalls.flatMap((call) => (call.providerExecuted ? [] : call.toolName)) ?? [];
    const idle = names.find((name) => tools?.[name] && !tools[name].execute);
    if (idle)
      throw new UsageError(
        `The model called ${idle}, which its provider does not run. Give it an execute function.`,
      );
    if (names.length === 0 || stopWhen) return;
    if (turns >= MAX_MODEL_CALLS)
      throw new TaskFailedException(`The model had no answer after ${turns} turns.`);
    throw new Error(
      `The loop stopped in turn ${turns}, before the model had the results of ${names.join(', ')}.`,
    );
  }

  /** Nobody knows which text is the answer until the loop ends, so each turn's replaces the one before. */
  private async follow(
    parts: AsyncIterable<TextStreamPart<ToolSet>>,
    response: ResponseText,
    streamsText: boolean,
  ): Promise<void> {
    let turn = -1;
    let [attempt, isHidden] = [undefined as string | undefined, !streamsText];
    for await (const part of parts) {
      if (part.type !== 'text-delta') await response.flush();
      if (part.type === 'error') throw part.error;
      if (part.type === 'abort')
        throw this.signal.reason ?? new Error(`The model was stopped: ${part.reason}`);
      if (part.type === 'tool-approval-request' && !('isAutomatic' in part && part.isAutomatic))
        throw new Error(
          `runAgent cannot ask for ${part.toolCall.toolName}, which its provider runs. Turn its approval off.`,
        );
      if (part.type === 'start-step') [turn, response.append] = [turn + 1, false];
      if (part.type === 'text-start') {
        response.append &&= attempt === tryOf(part.id);
        [attempt, isHidden] = [tryOf(part.id), !streamsText || isSummary(part.providerMetadata)];
      }
      if (part.type === 'text-delta' && !isHidden && !this.calls[turn]?.isReplayed)
        await response.add(part.text);
    }
  }
}
