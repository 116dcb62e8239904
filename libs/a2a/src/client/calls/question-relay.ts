import { dataOf } from '../../content/parts.js';
import { lacksSecretOf, sendAgain } from '../../tasks/secrets/index.js';
import type { TaskContext } from '../../tasks/task-context.js';
import { markOf, relay } from '../../tasks/workflow/index.js';
import {
  answerPart,
  type InputRequest,
  readAnswers,
  readInputRequest,
  readProblems,
} from '../../wire/extensions/structured-input.js';
import { isJsonObject, listOf, objectOf, type JsonObject } from '../../wire/json.js';
import { readMarker } from '../../wire/question-marker.js';
import type { Part, Task } from '../../wire/types.js';
import { statusParts } from '../replies/layout.js';
import { childDigest, turnName } from './call-names.js';

/** Those fields of its input that a child asks for again since they are secret, unless it has just refused them. */
function ownSecrets({ status }: Task, sent: Part[]): JsonObject {
  const { forSecrets, problems } = readMarker(status.message);
  const [input = {}] = dataOf(sent);
  const isRefused = problems ?? readProblems(status.message?.parts ?? []).length > 0;
  const fields = Object.entries(isJsonObject(input) ? input : { input });
  return Object.fromEntries(isRefused ? [] : fields.filter(([name]) => listOf(forSecrets).includes(name)));
}

/** Whether this answer has a mask in place of a secret that the child asks for. */
export function isMasked(asking: Task, answer: Part[]): boolean {
  const { schema } = readInputRequest(statusParts(asking)) ?? {};
  return readAnswers(answer).some(({ data }) => lacksSecretOf(schema, data));
}

/** Passes one child's questions up and their answers down, by the structured-input extension's rules for intermediaries. */
export class QuestionRelay {
  /** The child's last form, and the id under which it went up. */
  private last: { form: InputRequest; id: string } | undefined;

  constructor(
    private readonly parent: TaskContext,
    private readonly peer: string,
    private readonly callId: string,
    /** What the call has sent. */
    private readonly sent: Part[],
  ) {}

  /** Asks the parent's caller, and gives the answer as the child wants it: none, if it was answered elsewhere. */
  async passUp(turn: number, asking: Task, agentName: string): Promise<Part[] | undefined> {
    const key = turnName('question', this.callId, turn);
    const asked = statusParts(asking);
    const form = readInputRequest(asked);
    const words = asked.filter((part) => !readInputRequest([part]));
    const question = { parts: words.length > 0 ? words : [{ text: `${agentName} needs more input.` }] };
    const isForApp = readMarker(asking.status.message).answeredBy === 'app' || undefined;
    const child = { peer: this.peer, taskId: asking.id, seen: markOf(asking.status), isForApp };
    if (!form) {
      this.last = undefined;
      return (await relay(this.parent, key, question, undefined, child))?.parts;
    }

    const own = ownSecrets(asking, this.sent);
    const hasOwn = Object.keys(own).length > 0;
    if (hasOwn) {
      // The parent's caller never knew those.
      const rest = Object.entries(objectOf(form.schema?.properties)).filter(([name]) => !(name in own));
      const required = rest.map(([name]) => name);
      if (required.length === 0) return [answerPart({ data: own, id: form.id })];
      form.schema = { type: 'object', properties: Object.fromEntries(rest), required };
      question.parts = [{ text: sendAgain(required) }];
    }

    // Every run goes through the same turns, so it arrives at the same id.
    const id = this.idOfRepeat(form, asked) ?? `r${childDigest(key).slice(0, 12)}`;
    this.last = { form, id };
    const askedBy = form.askedBy ?? agentName;
    const answer = await relay(this.parent, key, question, { ...form, id, askedBy }, child);
    if (!answer) return undefined;

    const { parts, data = null } = answer;
    // Only the app can answer a person's question without saying who did, and it speaks for one.
    const answeredBy = readAnswers(parts)[0]?.answeredBy ?? (form.fromPerson ? 'person' : undefined);
    const files = parts.filter(({ raw, url }) => (raw ?? url) !== undefined);
    return [
      answerPart({ data: hasOwn ? { ...objectOf(data), ...own } : data, id: form.id, answeredBy }),
      ...files,
    ];
  }

  /** A child that gives its questions no id shows a repeat only by the errors that come with it. */
  private idOfRepeat(form: InputRequest, asked: Part[]): string | undefined {
    const { last } = this;
    if (!last || last.form.id !== form.id) return undefined;
    return form.id !== undefined || readProblems(asked).length > 0 ? last.id : undefined;
  }
}
