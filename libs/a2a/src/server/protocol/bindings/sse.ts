import { Readable } from 'node:stream';
import { memory, type Permit } from '../../../platform/back-pressure/index.js';
import type { HttpResponse } from './exchange.js';

export const EVENT_STREAM = 'text/event-stream';

const HEARTBEAT_MS = 15_000;

/** The JSON text of what a stream carries. JSON has no line break, so each is one `data:` line. */
export interface EventEncoder<Event> {
  event(event: Event): string;
  /** Whatever must follow the last event. */
  end(): string[];
  error(thrown: unknown): string;
}

export function eventStreamResponse<Event>(
  events: AsyncIterableIterator<Event[]>,
  headers: Record<string, string>,
  encoder: EventEncoder<Event>,
): HttpResponse {
  return {
    status: 200,
    headers: {
      ...headers,
      'content-type': EVENT_STREAM,
      // Compression and nginx would each hold events back until a buffer fills.
      'cache-control': 'no-cache, no-store, no-transform',
      'x-accel-buffering': 'no',
    },
    body: new EventFrames(events, encoder),
  };
}

export function errorFrame(json: string): string {
  return `event: error\ndata: ${json}\n\n`;
}

/** One chunk per batch. It buffers nothing, so a batch is fetched only when the socket has taken the last. */
class EventFrames<Event> extends Readable {
  private fetching = false;
  /** For the batch that the socket has yet to take. */
  private permit: Permit | undefined;
  private readonly heartbeat = setInterval(() => {
    if (this.fetching && this.readableFlowing) this.push(': heartbeat\n\n');
  }, HEARTBEAT_MS).unref();

  constructor(
    private readonly events: AsyncIterableIterator<Event[]>,
    private readonly encoder: EventEncoder<Event>,
  ) {
    super({ objectMode: true, highWaterMark: 0 });
  }

  override _read(): void {
    this.permit?.release();
    // A heartbeat makes the stream ask again while a batch is awaited.
    if (!this.fetching) void this.fetch();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    clearInterval(this.heartbeat);
    this.permit?.release();
    // The caller has gone or been told all, so a failure to let go has no one to reach.
    this.events.return?.().catch(() => undefined);
    done(error);
  }

  private async fetch(): Promise<void> {
    this.fetching = true;
    let frames = '';
    let last = true;
    try {
      const batch = await this.events.next();
      if (batch.done) for (const json of this.encoder.end()) frames += `data: ${json}\n\n`;
      else for (const event of batch.value) frames += `data: ${this.encoder.event(event)}\n\n`;
      last = batch.done === true;
    } catch (thrown) {
      frames += errorFrame(this.encoder.error(thrown));
    }
    if (this.destroyed) return;
    if (last) clearInterval(this.heartbeat);
    else this.fetching = false;
    // As events, and as their text.
    this.permit = memory.reads.charge(2 * frames.length);
    this.permit.onStall(() =>
      this.destroy(new Error('The reader of a stream has stalled, and its memory is needed.')),
    );
    if (frames) this.push(frames);
    if (last) this.push(null);
  }
}
