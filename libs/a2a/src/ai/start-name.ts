import { hash } from 'node:crypto';
import { UsageError } from '../tasks/exceptions.js';
import { hasStep, ownStep } from '../tasks/workflow/index.js';
import type { TaskContext } from '../tasks/task-context.js';

/**
 * The name of a loop's first step, by which a rerun finds all its others. With no key it follows from the prompt, so
 * that each loop finds its own records in any order. A new prompt in the place of a recorded one is either other
 * work, which must not get those records, or the same in other words, which must not be done again. Only a key can tell.
 */
export async function startName(
  task: TaskContext,
  { prompt, messages, tools }: { prompt?: unknown; messages?: unknown; tools?: object },
  key: string | undefined,
): Promise<string> {
  const hasTools = Object.keys(tools ?? {}).length > 0;
  if (key !== undefined) {
    const name = `ai:start ${JSON.stringify(key)}`;
    if (!hasTools || hasStep(task, name) || !hasStep(task, 'ai:prompt')) return name;
    throw new UsageError(
      'runAgent has a key where an earlier run of this task had none, and would call its tools again. Start a new task.',
    );
  }
  const input = digestOf(task.message.parts);
  const asked = (prompt ?? messages) === undefined ? input : digestOf(prompt ?? messages);
  // With no tools it has done nothing, so corrected input starts it afresh.
  const scope = hasTools ? '' : ` ${input}`;
  const name = `ai:start${scope} ${asked}`;
  if ((await ownStep(task, `ai:prompt${scope}`, () => asked)) === asked || hasStep(task, name)) return name;
  throw new UsageError(
    'runAgent has another prompt than it had here on an earlier run, and cannot tell whether that is the same work. ' +
      'Give it a key that names the work, as in runAgent(settings, task, { key: order.id }).',
  );
}

function digestOf(value: unknown): string {
  const text = JSON.stringify(value, function (this: Record<string, unknown>, key, json: unknown) {
    const given = this[key];
    return given instanceof Uint8Array ? hash('sha256', given) : json;
  });
  return hash('sha256', text).slice(0, 16);
}
