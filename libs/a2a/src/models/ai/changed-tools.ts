import type { ToolSet } from 'ai';
import type { TaskContext } from '../../tasks/task-context.js';
import {
  declaredFields,
  keepFields,
  mustNotRepeat,
  namedFields,
  recordOfStep,
  scopeOf,
} from '../../tasks/workflow/index.js';
import { parsedIfJson, type JsonObject } from '../../wire/json.js';
import type { ModelParams, StreamPart } from './language-model.js';

// A model writes a call for the tool as it is then, and the SDK reads that call again on each run. After a deploy it may
// drop a renamed field, or tell the model that a call which has paid was invalid. The task is stuck before either.

export type ToolCallPart = Extract<StreamPart, { type: 'tool-call' }> & { fields?: string[] };

const published = new WeakMap<object, JsonObject>();

/** Notes the schema of the skill that a tool's `execute` calls. The model's form of it has the defaults only in words. */
export function callsSkillWith(execute: object, schema: JsonObject): void {
  published.set(execute, schema);
}

export function skillSchemaOf(tools: ToolSet | undefined, toolName: string): JsonObject | undefined {
  return published.get(tools?.[toolName]?.execute as object);
}

/** The tools as one model call offers them. */
export class OfferedTools {
  constructor(
    private readonly tools: ToolSet | undefined,
    private readonly offered: ModelParams['tools'],
  ) {}

  /** What this call relies on. The defaults of the app's own tool are left out, since Zod shows a random one like any other. */
  fieldsOf({ toolName, input }: ToolCallPart): string[] | undefined {
    const json = parsedIfJson(input);
    const [ofSkill, schema] = [skillSchemaOf(this.tools, toolName), this.schemaOf(toolName)];
    return ofSkill ? declaredFields(ofSkill, json) : schema && namedFields(schema, json);
  }

  /** For a recorded call that has yet to run. */
  assertSameFields(task: TaskContext, { toolName, input, fields }: ToolCallPart): void {
    const what = `The model's call of ${toolName}`;
    keepFields(scopeOf(task).run, what, this.schemaOf(toolName), parsedIfJson(input), fields);
  }

  private schemaOf(toolName: string): JsonObject | undefined {
    const offered = this.offered?.find(({ name }) => name === toolName);
    return (
      skillSchemaOf(this.tools, toolName) ??
      (offered as { inputSchema?: JsonObject } | undefined)?.inputSchema
    );
  }
}

/** The name of the step that comes before a call to a skill. */
export function repeatCheckOf(stepName: string): string {
  return `${stepName} repeat`;
}

/** For a call that the SDK finds invalid, and whose step would have this name. */
export function assertNeverRan(task: TaskContext, toolName: string, stepName: string): void {
  const { run } = scopeOf(task);
  const own = recordOfStep(task, stepName);
  // A call to a skill has that step only once it is over.
  const record = own ?? recordOfStep(task, repeatCheckOf(stepName));
  if (!record || run.kind === 'dry-run') return;
  const hasActed = !own?.outcome || mustNotRepeat(run.fold.journal, own, ({ outcome }) => outcome?.changes);
  run.stickUnlessWaived(
    [`invalid ${record.key}`],
    () =>
      `An earlier run called the tool ${toolName}, which is gone or no longer takes that input. The model would hear that the ` +
      'call failed, and might make it again. Take the change back, and the task goes on by itself; ' +
      `A2aTasks.resume(${hasActed ? 'id, { force: true }' : ''}) goes on in spite of it.`,
    hasActed,
  );
}
