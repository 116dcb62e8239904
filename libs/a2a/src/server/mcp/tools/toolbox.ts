import type { Tool as ListedTool } from '@modelcontextprotocol/server';
import { withSafeNames } from '../../../models/input/safe-names.js';
import type { Agent } from '../../../skills/agent/index.js';
import type { Skill } from '../../../skills/execution/index.js';
import type { SkillRef } from '../../../tasks/store.js';
import type { Limits } from '../../../wire/limits.js';
import type { McpSettings } from '../options.js';
import { CONTINUE_TASK } from './continue-task.js';
import { ToolInput } from './tool-input.js';
import { ToolOutput } from './tool-output.js';

/** One version of one skill, as MCP shows it. */
export interface Tool {
  name: string;
  skill: Skill;
  input: ToolInput;
  output: ToolOutput;
  listed: ListedTool;
  /** Only a client of the tasks extension may call it. */
  isTasksOnly: boolean;
}

/** An agent's tools. Names that collide throw. */
export class Toolbox {
  readonly all: Tool[];

  constructor({ skills, description }: Agent, limits: Limits, settings: McpSettings) {
    const owners = new Map([[CONTINUE_TASK.name, 'the built-in tool']]);
    for (const skill of skills.all) {
      const [name, { where }] = [nameOf(skill), skill.definition];
      if (owners.has(name)) {
        throw new Error(
          `${where} and ${owners.get(name)} would both be the MCP tool "${name}" of "${description.name}". Give the skill another id.`,
        );
      }
      owners.set(name, where);
    }
    const unknown = settings.tasksOnly.find((id) => !skills.all.some((skill) => skill.id === id));
    if (unknown !== undefined)
      throw new Error(`mcpBinding's tasksOnly has "${unknown}", which is no skill of "${description.name}".`);
    const named = withSafeNames([...skills.all], 'tool', nameOf);
    this.all = named.map(([name, skill]) => toolOf(name, skill, limits, settings));
  }

  named(name: string): Tool | undefined {
    return this.all.find((tool) => tool.name === name);
  }

  /** Absent for a task whose skill is not served here, or that has none yet. */
  of(ref: SkillRef | null): Tool | undefined {
    return this.all.find(({ skill }) => skill.id === ref?.id && skill.version === ref.version);
  }
}

/** The name stays with its contract when an earlier version is removed. */
function nameOf({ id, version }: Skill): string {
  return version === 1 ? id : `${id}-v${version}`;
}

function toolOf(name: string, skill: Skill, limits: Limits, settings: McpSettings): Tool {
  const [input, output] = [new ToolInput(skill, limits, settings.exactSchemas), new ToolOutput(skill)];
  const listed: ListedTool = {
    name,
    title: skill.description.name,
    description: skill.description.description,
    inputSchema: { ...input.schema, type: 'object' },
  };
  if (output.schema) listed.outputSchema = output.schema;
  if (skill.definition.route?.method === 'GET') listed.annotations = { readOnlyHint: true };
  return { name, skill, input, output, listed, isTasksOnly: settings.tasksOnly.includes(skill.id) };
}
