import { hash } from 'node:crypto';
import { ToolMessage, type BaseMessage } from '@langchain/core/messages';
import { Logger } from '@nestjs/common';
import type { TaskContext } from '../../tasks/task-context.js';
import type { Branches } from '../../tasks/workflow/index.js';
import { readPart } from '../../wire/read/part.js';
import type { Part } from '../../wire/types.js';
import { findParts } from './find-parts.js';
import type { RunGraphOptions } from './options.js';

/** Fits in one event of a stream, which the official client caps at 4 MiB. */
const MAX_PART_BYTES = 3 * 1024 * 1024;

const logger = new Logger('runGraph');

/** Publishes the parts in tools' results, each result once. */
export class ToolScanner {
  private readonly seen = new Set<string>();

  constructor(
    private readonly task: TaskContext,
    private readonly options: Pick<RunGraphOptions, 'scanTools' | 'maxPartBytes'>,
    private readonly branches: Branches,
    private readonly messageId: string,
    private readonly published: string[] = [],
  ) {}

  /** Passes over results that were there before the graph ran. */
  ignore(messages: BaseMessage[]): void {
    this.takeNew(messages);
  }

  async scan(messages: BaseMessage[]): Promise<void> {
    const { scanTools } = this.options;
    if (scanTools === false) return;
    for (const { name, status, text, tool_call_id } of this.takeNew(messages)) {
      // An error quotes the arguments that the tool refused.
      if (status === 'error' || (scanTools && !scanTools.includes(name ?? ''))) continue;
      const parts = findParts(text);
      if (parts.length === 0) continue;
      // A resumed graph can show a result again, under a new id.
      const digest = hash('sha256', `${tool_call_id}\n${text}`, 'base64url');
      if (this.published.includes(digest)) continue;
      await this.branches.once(this.messageId + digest, async () => {
        for (const json of parts) await this.publish(json, name ?? 'a tool');
      });
    }
  }

  private takeNew(messages: BaseMessage[]): ToolMessage[] {
    return messages.filter((message): message is ToolMessage => {
      if (!ToolMessage.isInstance(message)) return false;
      const key = message.id ?? message.tool_call_id;
      return !this.seen.has(key) && Boolean(this.seen.add(key));
    });
  }

  private async publish(json: string, tool: string): Promise<void> {
    const { maxPartBytes = MAX_PART_BYTES } = this.options;
    const bytes = Buffer.byteLength(json);
    if (bytes > maxPartBytes) {
      return this.report(tool, `it has ${bytes} bytes, and maxPartBytes is ${maxPartBytes}.`);
    }
    let part: Part;
    try {
      part = readPart(JSON.parse(json), 'part');
    } catch (error) {
      return this.report(tool, (error as Error).message);
    }
    await this.task.emit({ parts: [part] });
  }

  private report(tool: string, reason: string): Promise<void> {
    const text = `A part from ${tool} was left out: ${reason}`;
    logger.warn(`Task ${this.task.id}: ${text}`);
    return this.task.progress(text);
  }
}
