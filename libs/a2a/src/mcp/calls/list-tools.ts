import type { ListToolsResult } from '@modelcontextprotocol/server';
import type { Gate } from '../../protocol/gate.js';
import { CONTINUE_TASK } from '../tools/continue-task.js';
import type { Tool } from '../tools/toolbox.js';
import type { Exchange } from './exchange.js';

export function listTools({ served, toolbox, call }: Exchange): Promise<ListToolsResult> {
  return served.operations.perform(call, 'GetExtendedAgentCard', async (gate) => {
    await gate.admit();
    const tools = [];
    for (const tool of toolbox.all) if (await isVisible(gate, tool)) tools.push(tool.listed);
    return { tools: [...tools, CONTINUE_TASK] };
  });
}

/** An extended skill exists only for a caller whom the agent's guards, or its own, identify. */
export async function isVisible(gate: Gate, { skill }: Tool): Promise<boolean> {
  if (skill.description.visibility === 'public') return true;
  return ((await gate.tryAdmit())?.caller ?? (await gate.tryAdmit(skill))?.caller) !== undefined;
}
