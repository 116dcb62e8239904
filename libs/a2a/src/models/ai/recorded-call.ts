import { hash } from 'node:crypto';
import type { Span } from '@opentelemetry/api';
import { TaskFailedException } from '../../tasks/exceptions.js';
import type { TaskContext } from '../../tasks/task-context.js';
import { ownStep } from '../../tasks/workflow/index.js';
import { addTo, asMessage, revived, sumOf, textIn, type AnswerRecord, type Finish } from './answer-record.js';
import type { WrittenCalls } from './changed-tools.js';
import {
  endingOf,
  noteResponse,
  noteUsage,
  tracedChat,
  type Model,
  type ModelParams,
  type ModelStream,
  type StreamPart,
} from './language-model.js';

const MAX_PAUSES = 20;

export type AnswerCheck = (text: string, finish: Finish) => Promise<unknown>;

/** What one try has brought so far. */
interface Answer {
  record: AnswerRecord;
  /** From the first tool call on, parts wait until the answer is recorded. */
  held: StreamPart[];
  callIds: Set<string>;
  finish?: Finish;
}

/**
 * One model call as a step, whose result is the parts of its stream.
 *
 * The SDK tries a failed request again by asking for a new stream, so one step stays open around all the tries, and
 * only the last failure is its outcome. Text passes at once, but tool calls only when they are recorded: nothing
 * acts on an answer that a rerun would not get.
 */
export class RecordedCall {
  isReplayed = false;
  private tries = 0;
  private opening: Promise<AnswerRecord | undefined> | undefined;
  private step: Promise<AnswerRecord> | undefined;
  private end: { resolve(record: AnswerRecord): void; reject(error: unknown): void } | undefined;

  /** `check` throws for a last answer that is of no use. That is then the step's failure, which a retry reopens. */
  constructor(
    private readonly task: TaskContext,
    private readonly name: string,
    readonly written: WrittenCalls,
    private readonly check?: AnswerCheck,
  ) {}

  async stream(model: Model, params: ModelParams): Promise<ModelStream> {
    const recorded = await (this.opening ??= this.open());
    const prompt = signedPrompt(model, params);
    this.isReplayed = recorded !== undefined;
    this.written.offered = params.tools;
    let out!: ReadableStreamDefaultController<StreamPart>;
    const stream = new ReadableStream<StreamPart>({ start: (controller) => void (out = controller) });
    if (recorded) {
      for (const part of recorded) if (part.type === 'tool-call') this.written.note(part);
      const isStale = recorded.some((part) => part.prompt !== undefined && part.prompt !== prompt);
      for (const part of recorded)
        if (!isStale || !part.type.startsWith('reasoning')) out.enqueue(revived(part));
      out.close();
      return { stream };
    }

    this.tries += 1;
    return new Promise((resolve, reject) => {
      const answering = async (): Promise<void> => {
        const answer = await this.request(model, params, out, (response) => resolve({ ...response, stream }));
        const finish = answer.finish as Finish;
        if (answer.callIds.size === 0) await this.check?.(textIn(answer.record), finish);
        answer.record = answer.record.map((part) =>
          part.type === 'tool-call' ? this.written.withFields(part) : part,
        );
        addTo(answer.record, { ...finish, prompt });
        this.end?.resolve(answer.record);
        await this.step;
        for (const part of [...answer.held, finish]) out.enqueue(part);
      };
      answering()
        .catch((error: unknown) => {
          reject(error);
          if (error instanceof TaskFailedException || params.abortSignal?.aborted) throw error;
          // Only an error that comes as a part counts for the SDK's `streamRetries`.
          out.enqueue({ type: 'error', error });
        })
        .then(() => out.close())
        .catch((error: unknown) => out.error(error));
    });
  }

  /** If the step is still open, this error is its outcome. Settles once that is recorded. */
  async fail(error: unknown): Promise<void> {
    this.end?.reject(error);
    await this.step?.catch(() => undefined);
  }

  /** Gives the record, or nothing as soon as the step turns out to have none. */
  private open(): Promise<AnswerRecord | undefined> {
    return new Promise((opened, failed) => {
      this.step = ownStep(
        this.task,
        this.name,
        () => {
          opened(undefined);
          return new Promise<AnswerRecord>((resolve, reject) => (this.end = { resolve, reject }));
        },
        { judge: (record) => ({ stands: record.some(({ type }) => type === 'tool-call') || undefined }) },
      );
      this.step.then(opened, failed);
    });
  }

  /** A turn that the provider pauses is sent back until it is whole, and is one answer to the SDK. */
  private async request(
    model: Model,
    params: ModelParams,
    out: ReadableStreamDefaultController<StreamPart>,
    onResponse: (response: ModelStream) => void,
  ): Promise<Answer> {
    const answer: Answer = { record: [], held: [], callIds: new Set() };
    for (let pauses = 0; pauses <= MAX_PAUSES; pauses++) {
      const prompt = pauses === 0 ? params.prompt : [...params.prompt, asMessage(answer.record)];
      const finish = await tracedChat(model, this.task.contextId, async (span) => {
        const response = await model.doStream({ ...params, prompt });
        onResponse(response);
        return this.pass(response.stream, answer, out, span);
      });
      const isWhole = endingOf(finish?.finishReason) === 'whole';
      const { finishReason, usage } = finish as Finish;
      // The SDK runs no tool and reads no output after an ending that it does not know.
      if (finishReason.unified === 'other')
        finishReason.unified = answer.callIds.size > 0 ? 'tool-calls' : 'stop';
      answer.finish = { ...(finish as Finish), usage: sumOf(usage, answer.finish?.usage) };
      if (isWhole || answer.callIds.size > 0) return answer;
    }
    throw new TaskFailedException(`The model had no answer after ${MAX_PAUSES} pauses.`);
  }

  private async pass(
    source: ModelStream['stream'],
    { record, held, callIds }: Answer,
    out: ReadableStreamDefaultController<StreamPart>,
    span: Span,
  ): Promise<Finish | undefined> {
    let finish: Finish | undefined;
    for await (const part of source) {
      if (part.type === 'error') throw part.error;
      if (part.type === 'response-metadata') noteResponse(span, part);
      if (part.type === 'finish') {
        noteUsage(span, (finish = part));
        continue;
      }
      if (part.type === 'tool-call' && !part.providerExecuted) {
        // Some servers give every call the same id, and an approval must belong to one call.
        while (callIds.has(part.toolCallId)) part.toolCallId += '_';
        callIds.add(part.toolCallId);
      }
      if (this.tries > 1 && part.type.startsWith('text-') && 'id' in part)
        part.id = `try ${this.tries} ${part.id}`;
      addTo(record, part);
      if (callIds.size > 0) held.push(part);
      else out.enqueue(part);
    }
    return finish;
  }
}

/** Which try of its call a text belongs to, by its id. Each try's text replaces the one before. */
export function tryOf(textId: string): string | undefined {
  return /^try \d+/.exec(textId)?.[0];
}

/**
 * Claude signs its thinking for the prompt and the tools that it had, and refuses it under others. Those can change
 * between runs, with a deploy for one, so a record has their digest, and stale thinking is left out.
 */
function signedPrompt({ provider, modelId }: Model, { prompt, tools }: ModelParams): string | undefined {
  if (!/anthropic|claude/.test(`${provider} ${modelId}`)) return undefined;
  return hash('sha256', JSON.stringify([prompt, tools])).slice(0, 16);
}
