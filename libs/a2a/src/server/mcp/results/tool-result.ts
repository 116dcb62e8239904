import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/server';
import { isFormPart } from '../../../wire/extensions/structured-input.js';
import { isFinal, stateInWords } from '../../../wire/states.js';
import type { Task } from '../../../wire/types.js';
import { CONTINUE_TASK } from '../tools/continue-task.js';
import { ToolOutput } from '../tools/tool-output.js';
import { dataOf } from '../../../content/parts.js';
import { contentBlocks } from './content-blocks.js';
import type { Snapshot } from './snapshot.js';

/** The key in a result's `_meta` under which a program finds the task. */
const TASK_KEY = 'nest-a2a/task';

const UNTYPED = new ToolOutput();

interface ResultOptions {
  /** Of the task's skill. */
  output: ToolOutput | undefined;
  /** The tool that was called has an output schema, so clients take no other data from it, and none only with `isError`. */
  isTyped: boolean;
  /** What the caller has to know about its own request. */
  note?: string;
}

export function errorResult(text: string): CallToolResult {
  return { isError: true, content: [textBlock(text)] };
}

/** What a call gives: the task's result, the reason why it has none, or how to go on with it. */
export function toolResult(snapshot: Snapshot, options: ResultOptions): CallToolResult {
  const { task, question } = snapshot;
  const { state } = task.status;
  const _meta = { [TASK_KEY]: { id: task.id, state: stateInWords(state) } };
  const notes = options.note ? [textBlock(options.note)] : [];
  if (state === 'TASK_STATE_COMPLETED') return { ...completed(task, options, notes), _meta };
  const content = isFinal(state)
    ? [textBlock(`The task ended as ${stateInWords(state)}.`), ...statusOf(task), ...emitted(task)]
    : [...(question ? emitted(task) : []), ...statusOf(task), textBlock(howToContinue(snapshot))];
  return { isError: isFinal(state) || options.isTyped, content: [...notes, ...content], _meta };
}

function completed(
  task: Task,
  { output = UNTYPED, isTyped }: ResultOptions,
  notes: ContentBlock[],
): CallToolResult {
  const { artifacts = [] } = task;
  const parts = artifacts.flatMap((artifact) => artifact.parts);
  const content = [...notes, ...(parts.length > 0 ? contentBlocks(parts, task.id) : statusOf(task))];
  // What was emitted stands for the result only if nothing was returned, and no schema has to be met.
  const returned = artifacts.find(({ artifactId }) => artifactId === 'response')?.parts;
  const values = dataOf(returned ?? (output.schema ? [] : parts));
  const copies = new Set(values.map((value) => JSON.stringify(value)));
  const other = content.flatMap(wordsIn).filter((words) => !copies.has(words));
  const structuredContent = output.toStructured(values, other.join('\n'));
  if (structuredContent && content.length === 0) content.push(textBlock(JSON.stringify(structuredContent)));
  if (structuredContent) return { content, structuredContent };
  if (!isTyped) return { content: content.length > 0 ? content : [textBlock('The task completed.')] };
  const why = `The task completed, so do not repeat the call. It gave ${values.length} values where this tool's output schema has one.`;
  return { isError: true, content: [textBlock(why), ...content] };
}

function wordsIn(block: ContentBlock): string[] {
  if (block.type === 'text') return [block.text];
  if (block.type === 'resource_link') return [`${block.name}: ${block.uri}`];
  return block.type === 'resource' && 'text' in block.resource ? [block.resource.text] : [];
}

/** Tells a model how to go on with a task that has not ended. It follows the task's own words. */
export function howToContinue({ task, question, isStuck }: Snapshot): string {
  const call = (more = ''): string => `call ${CONTINUE_TASK.name} with {"taskId": "${task.id}"${more}}`;
  const { waitingFor } = task.metadata ?? {};
  let next: string;
  if (isStuck) {
    next = `That may take long, so tell the user. To look for its result later, ${call()}.`;
  } else if (!question || question.answeredBy === 'app') {
    const waits = waitingFor ? ` It waits for: ${JSON.stringify(waitingFor)}.` : '';
    next = `The task is still working.${waits} To wait for its result, ${call()}.`;
  } else if (question.answeredBy === 'person' || question.answerFrom) {
    next =
      'A person has to answer this question, and no tool call can. Tell the user. They can answer in the ' +
      `agent's own app, or in a form if this client shows one. For the form or the result, ${call()}.`;
  } else if (question.kind === 'auth') {
    next = `The task waits for the user to log in. Once they have, ${call(', "answer": "done"')}.`;
  } else {
    next = `The task waits for an answer to this. To give it, ${call(`, "questionId": ${JSON.stringify(question.id)}, "answer": …`)}.`;
  }
  return `${next} To stop it, add "cancel": true. Do not repeat the first call: that would begin a second task.`;
}

/** What a question or a failure may refer to. Half a result is left out, so that it cannot pass for a whole one. */
function emitted({ id, artifacts = [] }: Task): ContentBlock[] {
  return contentBlocks(
    artifacts.flatMap(({ artifactId, parts }) => (artifactId === 'response' ? [] : parts)),
    id,
  );
}

function statusOf({ id, status }: Task): ContentBlock[] {
  return contentBlocks(status.message?.parts.filter((part) => !isFormPart(part)) ?? [], id);
}

function textBlock(text: string): ContentBlock {
  return { type: 'text', text };
}
