import { hash } from 'node:crypto';
import type { ModelMessage, Tool, ToolResultPart, ToolSet, UserContent } from 'ai';
import { weightOf } from '../../platform/back-pressure/index.js';
import { filesIn } from '../../content/parts.js';
import { readForModel, wordsOf } from '../input/caller-input.js';
import { ownerOf, reachesContext } from '../../tasks/caller.js';
import { namesOf, timeOrderedId } from '../../tasks/format/index.js';
import { messagesIn } from '../../tasks/reading/index.js';
import { mayHaveEffect, type TaskFold } from '../../tasks/state/index.js';
import { inputOf, scopeOf, type Codec, type Run } from '../../tasks/workflow/index.js';
import type { TaskContext } from '../../tasks/task-context.js';
import { isFormPart } from '../../wire/extensions/structured-input.js';
import { MIB } from '../../wire/limits.js';
import { isActive, isWaiting } from '../../wire/states.js';
import type { Message } from '../../wire/types.js';
import { isJsonObject, parsedIfJson } from '../../wire/json.js';
import type { AnswerRecord, ToolOutcome } from './answer-record.js';
import type { CallsInDoubt } from './calls-in-doubt.js';
import { toModelOutput } from './durable-tools.js';

/** A message in words. */
export interface Turn {
  role: 'user' | 'assistant';
  content: string;
}

const MAX_TASKS = 50;
/** The most that earlier tasks add, the latest first. Tools' results would soon fill a model's context. */
const ROOM = { words: 32 * MIB, tools: 200_000 };

/** The messages that say anything, with their files by name. */
export function turnsOf(messages: Message[]): Turn[] {
  return messages.flatMap(({ role, parts }) => {
    const isUser = role === 'ROLE_USER';
    const named = filesIn(parts).map(
      ({ filename = 'without a name' }) => `(A file, ${filename}, which is not shown.)`,
    );
    const said = wordsOf(parts.filter((part) => isUser || !isFormPart(part)));
    const content = [said, ...named].join('\n').trim();
    return content ? { role: isUser ? 'user' : 'assistant', content } : [];
  });
}

/** Where a loop stands in its conversation. The turns themselves stay in their own tasks, and are read on each run. */
export interface Conversation {
  /** Task ids sort by age, and those below this one count. By default, those below the task's own. */
  before?: string;
  /** How many of the handler's own questions and answers count. */
  after: number;
}

export function conversationOf(task: TaskContext): Conversation {
  return { before: timeOrderedId(), after: ownTurns(scopeOf(task).run.fold).length };
}

/** The conversation for a model, with the content of the files in the task's own message. Adds earlier turns' calls to `inDoubt`. */
export async function messagesOf(
  task: TaskContext,
  conversation: Conversation,
  inDoubt: CallsInDoubt,
  tools: ToolSet = {},
): Promise<ModelMessage[]> {
  const { run } = scopeOf(task);
  const input = inputOf(task);
  const words = wordsOf(task.message.parts, input.data).trim();
  const content: Exclude<UserContent, string> = words ? [{ type: 'text', text: words }] : [];
  for (const file of input.files) {
    const read = await readForModel(file);
    content.push(
      'text' in read
        ? { type: 'text', text: read.text }
        : { type: 'file', data: read.base64, mediaType: file.mediaType, filename: file.name },
    );
  }
  return [
    ...(await earlierMessages(run, conversation.before ?? task.id, inDoubt, tools)),
    { role: 'user', content: content.length > 0 ? content : '(An empty message.)' },
    ...ownTurns(run.fold).slice(0, conversation.after),
  ];
}

function ownTurns({ history }: TaskFold): Turn[] {
  const turns = turnsOf(history.slice(1));
  // Providers want the caller to have the last word.
  while (turns.at(-1)?.role === 'assistant') turns.pop();
  return turns;
}

async function earlierMessages(
  { fold: own, services: { log, codec } }: Run,
  before: string,
  inDoubt: CallsInDoubt,
  tools: ToolSet,
): Promise<ModelMessage[]> {
  const { agentId, contextId, caller } = own;
  if (!reachesContext(caller, contextId)) return [];
  const heads = await log.index.list({ agentId, contextId, ...ownerOf(caller) }, { limit: 2 * MAX_TASKS });
  const earlier = heads
    .filter(({ id }) => id < before && id !== own.id)
    .sort((a, b) => b.id.localeCompare(a.id));
  const read = (fold: TaskFold) =>
    // A retry has the message and the tool calls of the task that failed.
    fold.actions.some(({ action }) => action === 'retried') ||
    (own.retry && fold.input.messageId === own.input.messageId)
      ? undefined
      : {
          turns: turnsOf(messagesIn(fold)),
          rounds: toolRoundsIn(fold, codec),
          isOpen: isActive(fold.status.state),
          mayHavePaid: mayPay(fold),
        };

  const messages: ModelMessage[] = [];
  const room = { ...ROOM };
  for (const head of earlier.slice(0, MAX_TASKS)) {
    const { turns = [], rounds = [], isOpen, mayHavePaid } = (await log.view(head, read)) ?? {};
    for (const { toolName, input, outcome, hasActed } of rounds.flat()) {
      const isInDoubt = outcome ? outcome.isUncertain : hasActed || mayHavePaid;
      if (isInDoubt && Object.hasOwn(tools, toolName))
        await inDoubt.addWritten(toolName, tools[toolName] as Tool, input);
    }
    if ((room.words -= weightOf(turns)) < 0) break;
    const used = await toolMessages(rounds, tools);
    const fits = (room.tools -= used.length > 0 ? JSON.stringify(used).length : 0) >= 0;
    if (isOpen) turns.push({ role: 'assistant', content: '(This is still under way.)' });
    // Tools come after the approvals and answers that they waited for. Gemini wants a call to follow the caller's turn.
    const at = turns.findLastIndex(({ role }) => role === 'user') + 1;
    messages.unshift(...turns.slice(0, at), ...(fits ? used : []), ...turns.slice(at));
  }
  // Providers want the caller to have the first word.
  while (messages[0] && messages[0].role !== 'user') messages.shift();
  return messages;
}

/** Whether a tool call of this turn that has no result may have had its effect, or may yet without its caller. */
function mayPay({ status, question, journal }: TaskFold): boolean {
  if (isWaiting(status.state)) return question?.child?.isForApp === true;
  if (journal.isCommitted || journal.children.size > 0) return true;
  return isActive(status.state) && [...journal.open].some(({ kind }) => kind === 'child');
}

interface ToolUse {
  toolCallId: string;
  toolName: string;
  input: unknown;
  outcome: ToolOutcome | undefined;
  /** It was approved, or a step of it took its key, and that work is done or may be. */
  hasActed: boolean;
}

/** The tools that a task's loops on the conversation have called, by model call, from their steps. */
function toolRoundsIn(fold: TaskFold, codec: Codec): ToolUse[][] {
  const all = fold.hasOperations ? fold.journal.all : [];
  const done = all.filter(({ outcome }) => outcome && !outcome.error);
  const acted = new Set(all.flatMap((one) => (one.acts && mayHaveEffect(one) ? namesOf(one.key) : [])));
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
        part.type === 'tool-call' && !part.providerExecuted
          ? { ...part, ...resultOf<typeof part>(`ai:${id} tool ${turn} ${part.toolCallId} repair`) }
          : [],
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
            hasActed: acted.has(name),
          };
        }),
      );
    }
  }
  return rounds;
}

/** A tool that this loop lacks is left out, since only the tool knows how much of its result a model may see. */
async function toolMessages(rounds: ToolUse[][], tools: ToolSet): Promise<ModelMessage[]> {
  const resultOf = async ({ outcome, input, toolCallId, toolName }: ToolUse): Promise<ToolResultPart> => {
    const show = tools[toolName]?.toModelOutput ?? toModelOutput;
    const output =
      outcome && outcome.error === undefined
        ? await show({ toolCallId, input, output: outcome.output })
        : ({
            type: 'error-text',
            value:
              outcome?.error ??
              'This call has no result. It may be waiting for approval, still running, or done though cut short. Check before you repeat it.',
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
