import type { IncomingFile } from '../../content/incoming-file.js';
import { dataOf, hasFile, textOf } from '../../content/parts.js';
import { isFormPart, readInputRequest, readProblems } from '../../wire/extensions/structured-input.js';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import type { Problem } from '../../wire/problem.js';
import { isWaiting } from '../../wire/states.js';
import type { SendResponse, Task, TaskState } from '../../wire/types.js';
import type { AnswerOptions } from '../options.js';
import type { FileReader } from '../peer.js';
import { answerInHistory, isThought, placesOf, statusParts } from './layout.js';

/** What an agent wants to know before it goes on. */
export interface AgentQuestion {
  text: string;
  /** The JSON Schema of the answer, if the question has one. */
  schema: JsonObject | undefined;
  /** What was wrong with the last input. */
  errors: Problem[];
  /** Whether only a person's answer counts. */
  fromPerson: boolean;
  /** Sends the answer: data, text where there is no schema, or `content()`. */
  answer(value: unknown, options?: AnswerOptions): Promise<AgentReply>;
}

/** Where a task stands once it has ended or asked. */
export interface AgentReply {
  /** Completed, where the agent answered with a bare message. */
  state: TaskState;
  /** The result's text or, if the task did not complete, the status message's. `''` if there is none. */
  text: string;
  /** The first data part, from the same place. */
  data: JsonValue | undefined;
  /** The files of every artifact. */
  files: IncomingFile[];
  /** Pass it on to continue the conversation. */
  contextId: string | undefined;
  /** Absent where the agent answered with a bare message. */
  task: Task | undefined;
  question: AgentQuestion | undefined;
}

export function toReply(
  outcome: SendResponse,
  filesOf: FileReader,
  answer: AgentQuestion['answer'],
): AgentReply {
  const { task, message } = outcome;
  const state = task?.status.state ?? 'TASK_STATE_COMPLETED';
  const status = task ? statusParts(task) : [];
  const { response, others } = placesOf(outcome);
  const said = status.filter((part) => !isFormPart(part) && !isThought(part));
  const places =
    state === 'TASK_STATE_COMPLETED' ? [response, ...others] : [{ parts: said, text: textOf(said) }];

  const text = places.find((place) => place.text)?.text ?? '';
  const earlier = task ? answerInHistory(task).flatMap(({ parts }) => parts) : [];
  const output = message?.parts ?? task?.artifacts?.flatMap(({ parts }) => parts) ?? [];
  const withFiles = [output, status, earlier].find(hasFile);
  const form = readInputRequest(status);
  return {
    state,
    text,
    data: dataOf(places.flatMap(({ parts }) => parts))[0],
    files: withFiles ? filesOf(withFiles) : [],
    contextId: (task ?? message).contextId,
    task,
    question: isWaiting(state)
      ? { text, schema: form?.schema, errors: readProblems(status), fromPerson: !!form?.fromPerson, answer }
      : undefined,
  };
}
