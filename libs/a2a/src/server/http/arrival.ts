import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Readable } from 'node:stream';
import {
  FREE_BYTES,
  memory,
  noteRequest,
  SMALL_BYTES,
  type Permit,
} from '../../platform/back-pressure/index.js';
import { tooLarge } from '../../wire/depth.js';
import type { Limits } from '../../wire/limits.js';
import { whenOver } from './when-over.js';

/** A body is in the heap twice: parsed, and as the text that is stored. */
const COPIES = 2;

/** Up to this length, not even the densest JSON is worth counting. */
export const UNCOUNTED_LENGTH = FREE_BYTES / 4;

/** One request, as either adapter has it before its body is read. */
export interface Arriving {
  /** The adapter's own, which guards and runs get. */
  request: object;
  rawRequest: IncomingMessage;
  rawResponse: ServerResponse;
}

/** A body's share of `memory.requests`, from its first kilobytes until the response is over. */
export class Arrival {
  private permit: Permit | undefined;
  private isOver = false;

  constructor(private readonly arriving: Arriving) {
    whenOver(arriving.rawRequest, arriving.rawResponse, () => {
      this.isOver = true;
      this.permit?.release();
    });
  }

  /** Reads no further than there is room, so the rest waits in the network. What only declares a length holds nothing. */
  async read(stream: Readable, declared: number, limits: Limits): Promise<Buffer> {
    const chunks: Buffer[] = [];
    let [length, room] = [0, UNCOUNTED_LENGTH];
    try {
      for await (const chunk of stream.iterator({ destroyOnReturn: false })) {
        const bytes = typeof chunk === 'string' ? Buffer.from(chunk) : (chunk as Buffer);
        length += bytes.length;
        if (length > limits.requestBytes) throw tooLarge(limits);
        chunks.push(bytes);
        if (length <= room) continue;
        const small = SMALL_BYTES / COPIES;
        room = length <= declared ? declared : length <= small ? small : limits.requestBytes;
        await this.take(Math.min(COPIES * room, memory.requests.capacity));
        this.permit?.onStall(() => this.arriving.rawRequest.destroy());
      }
    } catch (error) {
      this.permit?.release();
      throw error;
    }
    this.permit?.cancelOnStall();
    return Buffer.concat(chunks, length);
  }

  /** Makes room for the body once it is parsed. `extra` is what its structure adds to its length. */
  async makeRoom(length: number, extra: number): Promise<void> {
    const weight = COPIES * length + extra;
    if (extra > Math.max(length, FREE_BYTES) || !this.permit) await this.take(weight);
    else this.permit.resize(weight);
    noteRequest(this.arriving.request, weight);
  }

  /** What it holds is given up while it waits, or several could wait for each other. It is then first in line. */
  private async take(weight: number): Promise<void> {
    const before = this.permit;
    const taking = memory.requests.take(weight, before !== undefined);
    before?.release();
    this.permit = await taking;
    if (!this.isOver) return;
    this.permit.release();
    throw new Error('The caller has left.');
  }
}
