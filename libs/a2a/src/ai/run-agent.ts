import { once } from 'node:events';
import { Logger } from '@nestjs/common';
import {
  APICallError,
  stepCountIs,
  streamText,
  UnsupportedFunctionalityError,
  type ModelMessage,
  type TextStreamPart,
  type ToolSet,
} from 'ai';
import { content, type Content } from '../content/content.js';
import type { Schema } from '../contracts/index.js';
import { isTextFile, refusesFile, unreadable } from '../models/caller-input.js';
import { checkKnown } from '../settings/known-options.js';
import { isRunOver, TaskFailedException } from '../tasks/exceptions.js';
import { inOrder, inputOf, ownStep } from '../tasks/workflow/index.js';
import type { AnsweredBy } from '../tasks/store.js';
import type { TaskContext } from '../tasks/task-context.js';
import { Approvals } from './approvals.js';
import { conversationOf, messagesOf } from './conversation.js';
import { durableRepair, durableTools, type ToolLoop } from './durable-tools.js';
import { wrapped } from './language-model.js';
import { RecordedCall } from './recorded-call.js';
import { startName } from './start-name.js';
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

const MAX_MODEL_CALLS = 20;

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
  const hasPrompt = (settings.prompt ?? settings.messages) !== undefined;
  // The id keeps apart the steps of loops that run side by side. The conversation grows, so it is fixed here.
  const name = await startName(task, settings, options.key);
  const { id, conversation } = await ownStep(task, name, async ({ idempotencyKey }) => ({
    id: idempotencyKey.slice(0, 8),
    conversation: hasPrompt ? undefined : await conversationOf(task),
  }));
  const prompt = conversation &&
    !hasPrompt && { messages: await inOrder(task, messagesOf(task, conversation)) };
  const loop = new Loop(id, task, { ...(settings as RunAgentSettings), ...prompt }, options);
  try {
    return await loop.run();
  } catch (error) {
    const isFromProvider = APICallError.isInstance(error) || UnsupportedFunctionalityError.isInstance(error);
    const files = prompt && isFromProvider && loop.calls.length === 1 ? inputOf(task).files : [];
    const binary = files.filter((file) => !isTextFile(file));
    if (binary.length === 0 || !refusesFile(error)) throw error;
    new Logger('runAgent').warn(`Task ${task.id}: ${(error as Error).message}`);
    throw unreadable(binary, error);
  }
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
    { approvedBy }: RunAgentOptions,
  ) {
    this.approvals = new Approvals(task, approvedBy, (toolCallId) => this.nameOf(toolCallId));
    this.signal = AbortSignal.any([task.signal, this.stopper.signal, settings.abortSignal ?? []].flat());
  }

  /** Some servers number their calls afresh in each answer. */
  nameOf(toolCallId: string): string {
    return `ai:${this.id} tool ${this.calls.length} ${toolCallId}`;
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
      this.calls.at(-1)?.abandon(error);
      // A question waits for the tools that are under way, so that they are recorded.
      if (!isRunOver(error)) this.stopper.abort(error);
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
        const call = new RecordedCall(task, `ai:${this.id} model ${this.calls.length + 1}`);
        this.calls.push(call);
        const model = wrapped(prepared?.model ?? step.model, {
          specificationVersion: 'v3',
          transformParams: askInForm,
          wrapStream: ({ model: inner, doStream }) => call.stream(inner, doStream),
        });
        return { ...prepared, model };
      },
    });
    await this.follow(result.fullStream, !output);

    const last = (await result.steps).at(-1);
    const wantsTools = last?.toolCalls.some(({ providerExecuted }) => !providerExecuted);
    if (wantsTools && !settings.stopWhen)
      throw new TaskFailedException(`The model had no answer after ${MAX_MODEL_CALLS} turns.`);
    if (output) return content({ data: await result.output });
    const files = (last?.files ?? []).map(({ mediaType, uint8Array: bytes }) => ({
      name: 'file',
      mediaType,
      bytes,
    }));
    const text = last?.text ?? '';
    return files.length > 0 ? content({ text: text || undefined, files }) : text;
  }

  /** Nobody knows which text is the answer until the loop ends, so each turn's replaces the one before. */
  private async follow(parts: AsyncIterable<TextStreamPart<ToolSet>>, streamsText: boolean): Promise<void> {
    let turn = -1;
    let append = false;
    for await (const part of parts) {
      if (part.type === 'error') throw part.error;
      if (part.type === 'abort')
        throw this.signal.reason ?? new Error(`The model was stopped: ${part.reason}`);
      if (part.type === 'tool-approval-request' && !('isAutomatic' in part && part.isAutomatic))
        throw new Error(
          `runAgent cannot ask for ${part.toolCall.toolName}, which its provider runs. Turn its approval off.`,
        );
      if (part.type === 'start-step') [turn, append] = [turn + 1, false];
      if (part.type !== 'text-delta' || !part.text || !streamsText || this.calls[turn]?.isReplayed) continue;

      // A question beside this loop takes no more output, but waits for the model's answer to be recorded.
      await this.task
        .emit(part.text, { id: 'response', append, lastChunk: false })
        .catch((error: unknown) => {
          if (!isRunOver(error)) throw error;
        });
      append = true;
    }
  }
}
