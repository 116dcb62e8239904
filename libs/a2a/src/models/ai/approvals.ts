import { types } from 'node:util';
import type { Tool } from 'ai';
import { fromJsonSchema } from '../../contracts/index.js';
import type { AnsweredBy } from '../../tasks/store.js';
import type { TaskContext } from '../../tasks/task-context.js';
import { ownStep } from '../../tasks/workflow/index.js';
import { isJsonObject, parsedIfJson } from '../../wire/json.js';

const APPROVAL = fromJsonSchema<{ approved: boolean }>({
  type: 'object',
  properties: { approved: { type: 'boolean' } },
  required: ['approved'],
  'x-plain-answers': { yes: { approved: true }, no: { approved: false } },
});

/** A boolean from `needsApproval`, or a status from `toolApproval`. */
type Verdict = boolean | string | { type: string } | undefined;
type Rule = Verdict | ((...args: never[]) => Verdict | PromiseLike<Verdict>);
type RuleOptions = { toolCallId: string };

/**
 * Turns the SDK's approvals into questions. The SDK would end its loop at a call that needs approval, so its
 * rules are wrapped to note such a call and let it through, and the tool asks before it runs.
 */
export class Approvals {
  /** The arguments of each call that a rule has judged, as JSON. */
  private readonly judged = new Map<string, string>();
  private readonly needed = new Set<string>();

  constructor(
    private readonly task: TaskContext,
    private readonly answeredBy: AnsweredBy | undefined,
    private readonly nameOf: (toolCallId: string) => string,
  ) {}

  /** In place of a tool's `needsApproval`. */
  needsApproval(tool: Tool): Tool['needsApproval'] {
    return tool.needsApproval ? (this.forTool(tool.needsApproval) as Tool['needsApproval']) : undefined;
  }

  /** In place of the setting `toolApproval`, which `ai` has from version 7 on. */
  toolApproval(setting: Rule | Record<string, Rule>): unknown {
    if (typeof setting === 'function') {
      return (options: { toolCall: RuleOptions & { input: unknown } }) =>
        this.judge(setting, [options], options.toolCall.toolCallId, options.toolCall.input);
    }
    const rules = Object.entries((setting ?? {}) as Record<string, Rule>);
    return Object.fromEntries(rules.map(([name, rule]) => [name, rule && this.forTool(rule)]));
  }

  isNeeded(toolCallId: string): boolean {
    return this.needed.has(this.nameOf(toolCallId));
  }

  /** Whether the call may run. If that is still to be asked, this ends the run. */
  async allow(toolName: string, toolCallId: string): Promise<boolean> {
    const key = this.nameOf(toolCallId);
    if (!this.needed.has(key)) return true;
    const input = this.judged.get(key);
    const question = `May ${toolName} be called with these arguments? Answer "yes" or "no".\n${input}`;
    return (await this.task.ask(question, APPROVAL, { key, answeredBy: this.answeredBy })).approved;
  }

  /** The input as it was judged. A schema's transforms and defaults can make another of it in each run. */
  inputOf(toolCallId: string, input: unknown): unknown {
    const shown = this.judged.get(this.nameOf(toolCallId));
    return shown === undefined ? input : asShown(input, JSON.parse(shown));
  }

  private forTool(rule: Rule): (input: unknown, options: RuleOptions) => Promise<Verdict> {
    return (input, options) => this.judge(rule, [input, options], options.toolCallId, input);
  }

  /** A step, since a rule that changed its mind in a rerun would run a call that was refused. */
  private async judge(rule: Rule, args: unknown[], toolCallId: string, input: unknown): Promise<Verdict> {
    const name = this.nameOf(toolCallId);
    const { verdict, shown } = await ownStep(this.task, `${name} approval`, async () => ({
      verdict: typeof rule === 'function' ? await rule(...(args as never[])) : rule,
      shown: show(input),
    }));
    this.judged.set(name, shown);
    const status = typeof verdict === 'object' ? verdict?.type : verdict;
    if (!status || ['not-applicable', 'approved', 'denied'].includes(String(status))) return verdict;
    this.needed.add(name);
    return undefined;
  }
}

/** The call that a question of `allow` is about, if it is one. It may have come up from another agent. */
export function approvalIn(question: string): { toolName: string; input: unknown } | undefined {
  const [, toolName, shown = ''] =
    /^May (\S+) be called with these arguments\? Answer "yes" or "no"\.\n(.*)$/s.exec(question) ?? [];
  return toolName === undefined ? undefined : { toolName, input: parsedIfJson(shown) };
}

function show(input: unknown): string {
  const readable = (_: string, value: unknown): unknown => {
    if (typeof value === 'bigint') return String(value);
    return types.isSet(value) || types.isMap(value) ? [...value] : value;
  };
  return JSON.stringify(input, readable, 2);
}

/** The values of `shown`, in the classes of `input`. Throws where one that has changed cannot be made from JSON, or is new. */
function asShown(input: unknown, shown: unknown): unknown {
  if (show(input) === show(shown)) return input;
  if (types.isDate(input) && typeof shown === 'string') return new Date(shown);
  if (typeof input === 'bigint' && typeof shown === 'string') return BigInt(shown);
  const own = Object(input) as Record<string, unknown>;
  const hasMore =
    isJsonObject(shown) && Object.keys(own).some((key) => own[key] !== undefined && !(key in shown));
  if (hasMore || typeof own.toJSON === 'function' || types.isSet(input) || types.isMap(input))
    throw new Error('The arguments are no longer those that were approved, so this call was stopped.');
  if (Array.isArray(shown)) return shown.map((item, index) => asShown(own[index], item));
  if (!isJsonObject(shown)) return shown;
  const fields = Object.fromEntries(
    Object.entries(shown).map(([key, value]) => [key, asShown(own[key], value)]),
  );
  return isJsonObject(input) ? Object.setPrototypeOf(fields, Reflect.getPrototypeOf(input)) : fields;
}
