import type { Content } from '../../content/content.js';
import { discardContent, fieldsOf, jsonCopy } from '../../content/to-parts.js';
import type { Contract } from '../../contracts/index.js';
import type { JsonObject } from '../../wire/json.js';
import type { Part } from '../../wire/types.js';
import { digest, type Question } from '../format/index.js';
import { nextQuestionId, questionEntry, type Objection } from '../questions/index.js';
import { render } from './render.js';
import { assertOpen, enclosingSteps, type Repeats } from './steps.js';
import type { Run } from './run.js';

export interface Ask extends Pick<Question, 'answeredBy' | 'askedBy' | 'open'> {
  content: Content;
  key: string | undefined;
  schema?: JsonObject;
  /** Checks the stored answer again, and turns it into what the handler wants. */
  contract?: Contract;
}

/** Gives the stored answer to this question, or else ends the run by asking it. */
export async function askOrRecall(
  run: Run,
  repeats: Repeats,
  ask: Ask,
): Promise<{ parts: Part[]; value: unknown }> {
  if (enclosingSteps(run)) {
    throw new Error(
      'ask() cannot be called inside step(): the step would never finish. Ask before it or after it.',
    );
  }
  if (!run.isStored) throw new Error("A skill with respondWith: 'message' has no task, so it cannot ask().");
  assertOpen(run);

  const { fold } = run;
  const asked = digestOf(ask);
  const key = repeats.keyFor(ask.key === undefined ? asked : JSON.stringify(ask.key));
  if (key === fold.lastAnswered) run.output.caughtUp();

  const answer = fold.answers.get(key);
  let against: Objection | undefined;
  if (answer?.digest === asked) {
    const data = jsonCopy(answer.data);
    const verdict = ask.contract && (await ask.contract.parse(data ?? null));
    if (!verdict || verdict.ok) {
      discardContent(ask.content);
      return { parts: answer.parts, value: verdict ? verdict.value : data };
    }
    against = { problems: verdict.problems };
  }

  run.close(async () => {
    const { schema, answeredBy, askedBy, open } = ask;
    const prompt = await render(fieldsOf(ask.content), run.fileTarget);
    const id = against && fold.question?.key === key ? fold.question.id : nextQuestionId(fold);
    const question: Question = {
      kind: 'ask',
      id,
      prompt,
      schema,
      key,
      digest: asked,
      answeredBy,
      askedBy,
      open,
    };
    return questionEntry(fold, question, against);
  }, true);
  throw run.over();
}

/** The `key` that the handler gave, out of the stored one. */
export function givenKey({ key }: Question): string | undefined {
  return key?.startsWith('"') ? (JSON.parse(key.slice(0, key.lastIndexOf('#'))) as string) : undefined;
}

/** What was asked, and of whom. The schema is left out: an answer that still fits a new one still counts. */
function digestOf({ content, answeredBy, schema }: Ask): string {
  const { text, data, parts, files = [] } = fieldsOf(content);
  const attached = files.map((file) => {
    if ('bytes' in file) return [file.name, digest(Buffer.from(file.bytes).toString('base64'))];
    return 'url' in file ? [file.name, file.url] : 'name' in file ? file.name : file.options.disposition;
  });
  return digest(jsonCopy({ text, data, parts, attached, answeredBy, structured: schema !== undefined }));
}
