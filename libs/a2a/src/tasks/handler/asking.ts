import type { Content } from '../../content/content.js';
import { discardContent, fieldsOf, jsonCopy } from '../../content/to-parts.js';
import type { Contract } from '../../contracts/index.js';
import type { JsonObject } from '../../wire/json.js';
import type { Part } from '../../wire/types.js';
import { questionDigest, questionLabel, type Question, type StatusEntry } from '../format/index.js';
import { nextQuestionId, questionEntry, type Objection } from '../questions/index.js';
import type { Answer } from '../replay/index.js';
import { render, type Run } from '../workflow/index.js';
import { hasStreamedFile, haveSameFiles } from './attachments.js';
import type { Scope } from './scope.js';
import { deadlineIn } from './waiting.js';

export interface Ask extends Pick<Question, 'answeredBy' | 'askedBy' | 'answerFrom' | 'open' | 'child'> {
  content: Content;
  key: string | undefined;
  /** For a question that is put again under a new key, and has to keep its id. */
  id?: string;
  schema?: JsonObject;
  /** Checks the stored answer again, and turns it into what the handler wants. */
  contract?: Contract;
  timeoutMs?: number;
}

/** `undefined` where the question has ended with no answer. */
type Reply = { parts: Part[]; value: unknown } | undefined;

/** Gives the stored answer to this question, or else ends the run by asking it. */
export async function askOrRecall(scope: Scope, ask: Ask): Promise<Reply> {
  const { run } = scope;
  scope.assertCanWait('ask()');
  scope.assertOpen();
  const until = deadlineIn(run, ask.timeoutMs, 'ask()');
  const asked = questionDigest(fieldsOf(ask.content), ask.answeredBy, ask.schema !== undefined);

  return scope.withKey(questionLabel(ask.key, asked), 'the same question', async (key) => {
    const { resumePoint, answers } = run.fold.replay;
    if (resumePoint && 'questionKey' in resumePoint && resumePoint.questionKey === key) run.output.caughtUp();
    const asking = new Asking(run, ask, { key, digest: asked, until });
    const answer = answers.get(key);
    if (answer?.digest === asked) {
      const recalled = await scope.order.at(answer.position, asking.recall(answer));
      if (recalled) return recalled.reply;
    }
    if (run.kind === 'recall') await run.branches.block({});
    run.conclude({ kind: 'asking', question: () => asking.entry() });
    throw run.overError();
  });
}

class Asking {
  private rendered: Promise<Part[]> | undefined;
  private against: Objection | undefined;

  constructor(
    private readonly run: Run,
    private readonly ask: Ask,
    private readonly identity: Pick<Question, 'key' | 'digest' | 'until'>,
  ) {}

  /** What the handler gets for this answer, if it still counts. */
  async recall({ prompt, given }: Answer): Promise<{ reply: Reply } | undefined> {
    const { run, ask } = this;
    if (!given && ask.timeoutMs === undefined && !ask.child) return undefined;
    // A yes to one attachment is no yes to another of the same name.
    if (given && run.kind !== 'recall' && hasStreamedFile(fieldsOf(ask.content))) {
      if (!(await haveSameFiles(prompt, await this.prompt(), run.services.storage))) return undefined;
    }
    const data = jsonCopy(given?.data);
    const verdict = given && (await ask.contract?.parse(data ?? null));
    if (verdict && !verdict.ok) {
      this.against = { problems: verdict.problems };
      return undefined;
    }
    discardContent(ask.content);
    return { reply: given && { parts: given.parts, value: verdict ? verdict.value : data } };
  }

  async entry(): Promise<StatusEntry> {
    const { fold } = this.run;
    const { schema, answeredBy, askedBy, answerFrom, open, child } = this.ask;
    const prompt = await this.prompt();
    const repeated = this.against && fold.question?.key === this.identity.key ? fold.question : undefined;
    const question: Question = {
      kind: 'ask',
      id: repeated?.id ?? this.ask.id ?? nextQuestionId(fold),
      prompt,
      schema,
      ...this.identity,
      until: repeated?.until ?? this.identity.until,
      answeredBy,
      askedBy,
      answerFrom,
      open,
      child,
    };
    return questionEntry(fold, question, this.against);
  }

  /** A stream can be read only once. */
  private prompt(): Promise<Part[]> {
    return (this.rendered ??= Promise.resolve(render(fieldsOf(this.ask.content), this.run.fileTarget)));
  }
}
