import { hash } from 'node:crypto';
import type { ModelMessage, ToolResultPart, ToolSet } from 'ai';
import { parsedIfJson } from '../input/model-form.js';
import { namesOf } from '../../tasks/format/index.js';
import type { TaskFold } from '../../tasks/state/index.js';
import type { Codec } from '../../tasks/workflow/index.js';
import { isJsonObject } from '../../wire/json.js';
import type { AnswerRecord } from './answer-record.js';
import { toModelOutput, type ToolOutcome } from './durable-tools.js';

interface ToolUse {
  toolCallId: string;
  toolName: string;
  input: unknown;
  outcome: ToolOutcome | undefined;
}

/** The tools that a task's loops on the conversation have called, by model call, from their steps. */
export function toolRoundsIn(fold: TaskFold, codec: Codec): ToolUse[][] {
  const done = fold.hasOperations ? fold.journal.all.filter(({ outcome }) => outcome && !outcome.error) : [];
  const steps = new Map(done.map(({ key, outcome }) => [namesOf(key).at(-1) ?? '', outcome]));
  const resultOf = <T>(name: string): T | undefined =>
    steps.get(name) && (codec.decode(steps.get(name)!) as T);
  const rounds: ToolUse[][] = [];
  for (const { key, outcome = {} } of done) {
    if (!namesOf(key).at(-1)?.startsWith('runAgent ')) continue;
    const { id, conversation } = Object(codec.decode(outcome)) as { id?: string; conversation?: object };
    for (
      let turn = 1, answer;
      conversation && (answer = resultOf<AnswerRecord>(`ai:${id} model ${turn}`));
      turn++
    ) {
      const calls = answer.flatMap((part) =>
        part.type === 'tool-call' && !part.providerExecuted ? part : [],
      );
      rounds.push(
        calls.map(({ toolCallId, toolName, input }) => {
          const name = `ai:${id} tool ${turn} ${toolCallId} ${toolName}`;
          // Servers repeat their ids from task to task, and Mistral takes only nine letters or digits.
          return {
            toolCallId: hash('sha256', name).slice(0, 9),
            toolName,
            input: parsedIfJson(input || '{}'),
            outcome: resultOf<ToolOutcome>(name),
          };
        }),
      );
    }
  }
  return rounds;
}

/** A tool that this loop lacks is left out, since only the tool knows how much of its result a model may see. */
export async function toolMessages(rounds: ToolUse[][], tools: ToolSet): Promise<ModelMessage[]> {
  const resultOf = async ({ outcome, input, toolCallId, toolName }: ToolUse): Promise<ToolResultPart> => {
    const show = tools[toolName]?.toModelOutput ?? toModelOutput;
    const output =
      outcome && outcome.error === undefined
        ? await show({ toolCallId, input, output: outcome.output })
        : ({
            type: 'error-text',
            value: outcome?.error ?? 'This call has no result: it was not approved, or is not over.',
          } as const);
    return { type: 'tool-result', toolCallId, toolName, output };
  };
  const messages: ModelMessage[] = [];
  for (const round of rounds) {
    const uses = round.filter(({ toolName, input }) => Object.hasOwn(tools, toolName) && isJsonObject(input));
    if (uses.length === 0) continue;
    const calls = uses.map(
      ({ toolCallId, toolName, input }) => ({ type: 'tool-call', toolCallId, toolName, input }) as const,
    );
    messages.push(
      { role: 'assistant', content: calls },
      { role: 'tool', content: await Promise.all(uses.map(resultOf)) },
    );
  }
  return messages;
}
