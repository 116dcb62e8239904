import type { Tool, ToolSet } from 'ai';
import type { TaskContext } from '../../tasks/task-context.js';
import {
  declaredFields,
  keepFields,
  mustNotRepeat,
  namedFields,
  recordOfStep,
  scopeOf,
} from '../../tasks/workflow/index.js';
import { parsedIfJson, type JsonObject, type JsonValue } from '../../wire/json.js';
import type { ToolOutcome } from './answer-record.js';
import type { ModelParams, StreamPart } from './language-model.js';

// A model writes a call for the tool as it is then, and the SDK reads that call again on each run. After a deploy it may
// drop a renamed field, or tell the model that a call which has paid was invalid. The task is stuck before either.

type ToolCallPart = Extract<StreamPart, { type: 'tool-call' }> & { fields?: string[] };

/** The skill of another agent that a tool calls. */
interface CalledSkill {
  /** `runAgent` calls this in place of `execute`, outside any step: it keeps its own records. `name` is the same in every run. */
  call(input: JsonObject, task: TaskContext, name: string): Promise<ToolOutcome>;
  /** Of its data, if it takes any. The model's form of it has other names, and the defaults only in words. */
  schema: JsonObject | undefined;
  dataIn(written: JsonValue): JsonValue | undefined;
}

/** By the tool's `execute`, which a copy of the tool keeps. */
export const calledSkills = new WeakMap<object, CalledSkill>();

export function calledSkillOf(tool: Tool | undefined): CalledSkill | undefined {
  return tool?.execute && calledSkills.get(tool.execute);
}

/** The name of the step that comes before a call to a skill. */
export function repeatCheckOf(stepName: string): string {
  return `${stepName} repeat`;
}

/** The tool calls of one answer of the model, and the tools as they are offered to it on this run. */
export class WrittenCalls {
  offered: ModelParams['tools'];
  private readonly calls = new Map<string, ToolCallPart>();

  /** `nameOf` gives what the names of a call's steps begin with. */
  constructor(
    private readonly task: TaskContext,
    private readonly tools: ToolSet | undefined,
    private readonly nameOf: (toolCallId: string) => string,
  ) {}

  /** The call as it is stored. The defaults of the app's own tool are left out, since Zod shows a random one like any other. */
  withFields(call: ToolCallPart): ToolCallPart {
    const { schema, json, isOfSkill } = this.read(call);
    return { ...call, fields: schema && (isOfSkill ? declaredFields : namedFields)(schema, json) };
  }

  /** For a call that is stored, or the repair that takes its place. */
  note(call: ToolCallPart): ToolCallPart {
    this.calls.set(call.toolCallId, call);
    return call;
  }

  /** To be called before a tool runs. */
  assertSameFields(toolCallId: string): void {
    const call = this.calls.get(toolCallId);
    if (!call) return;
    const { schema, json } = this.read(call);
    keepFields(scopeOf(this.task).run, `The model's call of ${call.toolName}`, schema, json, call.fields);
  }

  /** To be called before the model hears that this call is invalid. */
  assertNeverRan(toolCallId: string): void {
    const { task } = this;
    const { run } = scopeOf(task);
    const toolName = this.calls.get(toolCallId)?.toolName;
    const stepName = `${this.nameOf(toolCallId)} ${toolName}`;
    const own = recordOfStep(task, stepName);
    // A call to a skill has that step only once it is over.
    const record = own ?? recordOfStep(task, repeatCheckOf(stepName));
    if (!record || run.kind === 'dry-run') return;
    const hasActed = !own?.outcome || mustNotRepeat(run.fold.journal, own, ({ outcome }) => outcome?.changes);
    run.stickUnlessWaived(
      [`invalid ${record.key}`],
      () =>
        `An earlier run called the tool ${toolName}, which is gone or no longer takes that input. The model would hear that the ` +
        'call failed, and might make it again. Let the tool take it again, and the task goes on by itself; ' +
        `A2aTasks.resume(${hasActed ? 'id, { force: true }' : ''}) goes on in spite of it.`,
      hasActed,
    );
  }

  private read({ toolName, input }: ToolCallPart): {
    schema?: JsonObject;
    json?: JsonValue;
    isOfSkill?: true;
  } {
    const [skill, json] = [calledSkillOf(this.tools?.[toolName]), parsedIfJson(input)];
    if (skill?.schema) return { schema: skill.schema, json: skill.dataIn(json), isOfSkill: true };
    const offered = this.offered?.find(({ name }) => name === toolName) as
      { inputSchema?: JsonObject } | undefined;
    return { schema: offered?.inputSchema, json };
  }
}
