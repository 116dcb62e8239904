import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/server';
import { isFormPart } from '../../wire/extensions/structured-input.js';
import type { JsonValue } from '../../wire/json.js';
import { isFinal, stateInWords } from '../../wire/states.js';
import type { Part, Task } from '../../wire/types.js';
import { ToolOutput } from '../tools/tool-output.js';
import { contentBlocks } from './content-blocks.js';
import { pointerWords } from './pointer.js';
import type { Standing } from './standing.js';

/** The key in a result's `_meta` under which a program finds the task. */
const TASK_KEY = 'nest-a2a/task';

const UNTYPED = new ToolOutput();

interface Shape {
  /** Of the task's skill. */
  output: ToolOutput | undefined;
  /** The tool that was called has an output schema, so clients take no other data from it, and none only with `isError`. */
  isTyped: boolean;
  note: string | undefined;
}

export function errorResult(text: string): CallToolResult {
  return { isError: true, content: [{ type: 'text', text }] };
}

/** What a call gives: the task's result, the reason why it has none, or how to go on with it. */
export function toolResult(standing: Standing, shape: Shape): CallToolResult {
  const { task } = standing;
  const { state } = task.status;
  const result =
    state === 'TASK_STATE_COMPLETED'
      ? completed(task, shape)
      : isFinal(state)
        ? {
            isError: true,
            content: [said(`The task ended as ${stateInWords(state)}.`), ...statusOf(task), ...emitted(task)],
          }
        : {
            isError: shape.isTyped,
            content: [
              ...(standing.question ? emitted(task) : []),
              ...statusOf(task),
              said(pointerWords(standing)),
            ],
          };
  if (shape.note) result.content.unshift(said(shape.note));
  result._meta = { [TASK_KEY]: { id: task.id, state: stateInWords(state) } };
  return result;
}

function completed(task: Task, { output = UNTYPED, isTyped }: Shape): CallToolResult {
  const { artifacts = [] } = task;
  const parts = artifacts.flatMap((artifact) => artifact.parts);
  const content = parts.length > 0 ? contentBlocks(parts, task.id) : statusOf(task);
  const returned = valuesIn(artifacts.find(({ artifactId }) => artifactId === 'response')?.parts ?? []);
  const values = returned.length > 0 ? returned : valuesIn(parts);
  const structuredContent = output.toStructured(values);
  if (structuredContent && content.length === 0) content.push(said(JSON.stringify(structuredContent)));
  if (structuredContent) return { content, structuredContent };
  if (!isTyped) return { content: content.length > 0 ? content : [said('The task completed.')] };
  const why = `The task completed, so do not repeat the call. It gave ${values.length} values where this tool's output schema has one.`;
  return { isError: true, content: [said(why), ...content] };
}

/** What a question or a failure may refer to. Half a result is left out, so that it cannot pass for a whole one. */
function emitted({ id, artifacts = [] }: Task): ContentBlock[] {
  return contentBlocks(
    artifacts.flatMap(({ artifactId, parts }) => (artifactId === 'response' ? [] : parts)),
    id,
  );
}

function valuesIn(parts: readonly Part[]): JsonValue[] {
  return parts.flatMap(({ data }) => (data === undefined ? [] : [data]));
}

function statusOf({ id, status }: Task): ContentBlock[] {
  return contentBlocks(status.message?.parts.filter((part) => !isFormPart(part)) ?? [], id);
}

function said(text: string): ContentBlock {
  return { type: 'text', text };
}
