import { isDeepStrictEqual } from 'node:util';
import { asSchema, type Tool, type ToolSet } from 'ai';
import { withoutDefaults } from '../../tasks/workflow/index.js';
import type { JsonValue } from '../../wire/json.js';
import { jsonOf } from './answer-record.js';
import { calledSkillOf } from './changed-tools.js';

/** A conversation's tool calls that may have had their effect. A model's repeat has keys of its own, so it could pay twice. */
export class CallsInDoubt {
  private readonly calls: unknown[] = [];

  constructor(private readonly tools: ToolSet | undefined) {}

  /** `input` is as the tool's schema made it. */
  add(toolName: string, input: unknown): void {
    this.calls.push(this.callOf(toolName, input));
  }

  /** For a call of an earlier turn, whose `input` is as the model wrote it. */
  async addWritten(toolName: string, tool: Tool, input: unknown): Promise<void> {
    const result = await asSchema(tool.inputSchema).validate?.(input);
    this.add(toolName, result?.success ? result.value : input);
  }

  has(toolName: string, input: unknown): boolean {
    if (this.calls.length === 0) return false;
    const call = this.callOf(toolName, input);
    return this.calls.some((one) => isDeepStrictEqual(one, call));
  }

  /** A skill gets its defaults only when it is called. */
  private callOf(toolName: string, input: unknown): unknown {
    const [schema, json] = [calledSkillOf(this.tools?.[toolName])?.schema, jsonOf(input) as JsonValue];
    return [toolName, schema ? withoutDefaults(schema, json) : json];
  }
}
