import type { Tool as ListedTool } from '@modelcontextprotocol/server';
import type { Agent } from '../../skills/agent/index.js';
import type { Skill } from '../../skills/execution/index.js';
import type { SkillRef } from '../../tasks/store.js';
import type { Limits } from '../../wire/limits.js';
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
}

/** An agent's tools. Names that collide throw. */
export class Toolbox {
  readonly all: Tool[];
  private readonly byName = new Map<string, Tool>();

  constructor({ skills, description }: Agent, limits: Limits) {
    this.all = skills.all.map((skill) => toolOf(skill, limits));
    for (const tool of this.all) {
      const { name, skill } = tool;
      const other =
        name === CONTINUE_TASK.name ? 'the built-in tool' : this.byName.get(name)?.skill.definition.where;
      if (other) {
        throw new Error(
          `${skill.definition.where} and ${other} would both be the MCP tool "${name}" of "${description.name}". Give the skill another id.`,
        );
      }
      this.byName.set(name, tool);
    }
  }

  named(name: string): Tool | undefined {
    return this.byName.get(name);
  }

  /** Absent for a task whose skill is not served here, or that has none yet. */
  of(ref: SkillRef | null): Tool | undefined {
    return this.all.find(({ skill }) => skill.id === ref?.id && skill.version === ref.version);
  }
}

function toolOf(skill: Skill, limits: Limits): Tool {
  // The name stays with its contract when an earlier version is removed.
  const name = skill.version === 1 ? skill.id : `${skill.id}-v${skill.version}`;
  const [input, output] = [new ToolInput(skill, limits), new ToolOutput(skill)];
  const listed: ListedTool = {
    name,
    title: skill.description.name,
    description: skill.description.description,
    inputSchema: { ...input.schema, type: 'object' },
  };
  if (output.schema) listed.outputSchema = output.schema;
  if (skill.definition.route?.method === 'GET') listed.annotations = { readOnlyHint: true };
  return { name, skill, input, output, listed };
}
