import { isDeepStrictEqual } from 'node:util';
import { asSchema, type Tool } from 'ai';
import { jsonOf } from './answer-record.js';

/** A conversation's tool calls that may have had their effect. A model's repeat has keys of its own, so it could pay twice. */
export class CallsInDoubt {
  private readonly calls: unknown[] = [];

  /** `input` is as the tool's schema made it. */
  add(toolName: string, input: unknown): void {
    this.calls.push([toolName, jsonOf(input)]);
  }

  /** For a call of an earlier turn, whose `input` is as the model wrote it. */
  async addWritten(toolName: string, tool: Tool, input: unknown): Promise<void> {
    const result = await asSchema(tool.inputSchema).validate?.(input);
    this.add(toolName, result?.success ? result.value : input);
  }

  has(toolName: string, input: unknown): boolean {
    if (this.calls.length === 0) return false;
    const call = [toolName, jsonOf(input)];
    return this.calls.some((one) => isDeepStrictEqual(one, call));
  }
}
