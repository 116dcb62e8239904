import type { Span } from '@opentelemetry/api';
import { TaskFailedException } from '../tasks/exceptions.js';
import type { TaskContext } from '../tasks/task-context.js';
import {
  noteResponse,
  noteUsage,
  tracedChat,
  type Model,
  type ModelStream,
  type StreamPart,
} from './language-model.js';

/**
 * One model call as a step, whose result is the parts of its stream.
 *
 * The SDK tries a failed request again by asking for a new stream. A step for each try would be a repeat of
 * its name, and a rerun would stop at the first, which has no record. So one step stays open around all the
 * tries. Text passes at once, but tool calls only when they are recorded: nothing acts on an answer that a
 * rerun would not get.
 */
export class RecordedCall {
  isReplayed = false;
  private opening: Promise<StreamPart[] | undefined> | undefined;
  private step: Promise<StreamPart[]> | undefined;
  private end: { resolve(parts: StreamPart[]): void; reject(error: unknown): void } | undefined;

  constructor(
    private readonly task: TaskContext,
    private readonly name: string,
  ) {}

  async stream(model: Model, request: () => PromiseLike<ModelStream>): Promise<ModelStream> {
    const recorded = await (this.opening ??= this.open());
    this.isReplayed = recorded !== undefined;
    let out!: ReadableStreamDefaultController<StreamPart>;
    const stream = new ReadableStream<StreamPart>({ start: (controller) => void (out = controller) });
    if (recorded) {
      for (const part of recorded) out.enqueue(revived(part));
      out.close();
      return { stream };
    }

    return new Promise((resolve, reject) => {
      tracedChat(model, this.task.contextId, async (span) => {
        const response = await request();
        resolve({ ...response, stream });
        await this.pass(response.stream, out, span);
        out.close();
      }).catch((error: unknown) => {
        reject(error);
        out.error(error);
      });
    });
  }

  /** Ends the step with no record, if it is still open. */
  abandon(error: unknown): void {
    this.end?.reject(error);
  }

  /** Gives the record, or nothing as soon as the step turns out to have none. */
  private open(): Promise<StreamPart[] | undefined> {
    return new Promise((opened, failed) => {
      this.step = this.task.step(this.name, () => {
        opened(undefined);
        return new Promise<StreamPart[]>((resolve, reject) => (this.end = { resolve, reject }));
      });
      this.step.then(opened, failed);
    });
  }

  private async pass(
    source: ModelStream['stream'],
    out: ReadableStreamDefaultController<StreamPart>,
    span: Span,
  ): Promise<void> {
    const record: StreamPart[] = [];
    const held: StreamPart[] = [];
    const callIds = new Set<string>();
    let finish: Extract<StreamPart, { type: 'finish' }> | undefined;

    for await (const part of source) {
      if (part.type === 'error') throw part.error;
      if (part.type === 'response-metadata') noteResponse(span, part);
      if (part.type === 'finish') noteUsage(span, (finish = part));
      if (part.type === 'tool-call' && !part.providerExecuted) {
        // Some servers give every call the same id, and an approval must belong to one call.
        while (callIds.has(part.toolCallId)) part.toolCallId += '_';
        callIds.add(part.toolCallId);
      }
      addTo(record, part);
      if (finish || callIds.size > 0) held.push(part);
      else out.enqueue(part);
    }

    assertWhole(finish?.finishReason);
    this.end?.resolve(record);
    await this.step;
    for (const part of held) out.enqueue(part);
  }
}

/** Half an answer must not pass for a whole one. */
function assertWhole(reason: { unified: string; raw: string | undefined } | undefined): void {
  if (reason?.unified === 'length')
    throw new TaskFailedException("The model's answer was cut off at its token limit.");
  if (reason?.unified === 'content-filter') throw new TaskFailedException('The model declined to answer.');
  if (
    reason?.unified !== 'stop' &&
    reason?.unified !== 'tool-calls' &&
    (reason?.unified !== 'other' || !reason.raw)
  )
    throw new Error(`The model's answer broke off (${reason?.raw ?? 'it gave no reason'}).`);
}

/** Joins the pieces of a text, and leaves out what only repeats other parts. */
function addTo(record: StreamPart[], part: StreamPart): void {
  if (part.type === 'raw' || part.type.startsWith('tool-input-')) return;
  const last = record.at(-1);
  if ('delta' in part && last?.type === part.type && 'delta' in last && last.id === part.id) {
    last.delta += part.delta;
    last.providerMetadata = part.providerMetadata ?? last.providerMetadata;
  } else {
    record.push(JSON.parse(JSON.stringify(part, bytesAsBase64)) as StreamPart);
  }
}

function bytesAsBase64(this: Record<string, unknown>, key: string, value: unknown): unknown {
  const original = this[key];
  return original instanceof Uint8Array ? Buffer.from(original).toString('base64') : value;
}

function revived(part: StreamPart): StreamPart {
  return part.type === 'response-metadata' && part.timestamp
    ? { ...part, timestamp: new Date(part.timestamp) }
    : part;
}
