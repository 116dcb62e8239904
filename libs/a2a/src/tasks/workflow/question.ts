import { AsyncResource } from 'node:async_hooks';
import type { Content } from '../../content/content.js';
import { discardContent, fieldsOf, holdErrors } from '../../content/to-parts.js';
import { jsonCopy, pointerKeys, type JsonObject, type JsonValue } from '../../wire/json.js';
import type { Contract } from '../../contracts/index.js';
import type { Problem } from '../../wire/problem.js';
import type { Part } from '../../wire/types.js';
import { isAmong } from '../assignees.js';
import { UsageError } from '../exceptions.js';
import {
  digest,
  givenKey,
  questionDigest,
  questionLabel,
  type Answerer,
  type EndedEntry,
  type Question,
  type StatusEntry,
} from '../format/index.js';
import { nextQuestionId, questionEntry, type Objection } from '../questions/index.js';
import { hasGap, lacksSecret, secretNamesOf } from '../secrets/index.js';
import { audienceOf, parseForRun, type Operation } from '../state/index.js';
import type { Assign } from './assign.js';
import { hasStreamedFile, haveSameFiles } from './attachments.js';
import { FORCE_WORDS, isRefusal, questionInWords } from './differences.js';
import { declaredFields, keepDefaults, keepFields } from './fields.js';
import { render } from './output.js';
import type { Hooks } from './run.js';
import { CHANGED, type Plan, type Scope } from './scope.js';
import { deadlineIn } from './wait.js';

export interface Ask extends Pick<
  Question,
  'about' | 'answeredBy' | 'askedBy' | 'answerFrom' | 'open' | 'child'
> {
  content: Content;
  key: string | undefined;
  /** For a question that is put again under a new key, and has to keep its id. */
  id?: string;
  schema?: JsonObject;
  /** Checks the stored answer again, and turns it into what the handler wants. */
  contract?: Contract;
  timeoutMs?: number;
  assign?: Assign;
  notify?: Hooks['notify'];
  isAbandoned?(): boolean;
}

/** `undefined` where the question has ended with no answer. */
type Reply = { parts: Part[]; value: unknown; answerer?: Answerer } | undefined;

/** Gives the recorded answer to this question, or else has the run end by asking it. */
export async function ask(scope: Scope, asked: Ask): Promise<Reply> {
  holdErrors(asked.content);
  scope.assertCanWait('ask()');
  return scope.perform(new Asking(scope, asked));
}

class Asking implements Plan<Reply> {
  readonly kind = 'question';
  readonly key: string;
  readonly what: string;
  private readonly digest: string;
  private readonly until: number | undefined;
  private rendered: Promise<Part[]> | undefined;
  /** The same question as it was put before, and why its answer did not count. */
  private before: Question | undefined;
  private against: Objection | undefined;

  constructor(
    private readonly scope: Scope,
    private readonly ask: Ask,
  ) {
    const fields = fieldsOf(ask.content);
    // The run may end without putting it, as when another question goes first or the run only looks for hooks.
    if (hasStreamedFile(fields))
      void scope.run.done.then(() => (this.rendered ? undefined : discardContent(ask.content)));
    this.until = deadlineIn(scope.run, ask.timeoutMs, 'ask()');
    this.digest = questionDigest(fields, ask.answeredBy, ask.schema !== undefined);
    this.what = questionInWords(fields.text ?? fields.parts?.[0]?.text, ask.about) + this.audienceInWords();
    this.key = this.findKey();
    scope.run.asked.set(this.key, this.digest);
    const { contract, notify } = ask;
    if (contract) scope.run.hooks.set(this.key, { contract, notify: notify && AsyncResource.bind(notify) });
  }

  async read(record: Operation): Promise<Reply | typeof CHANGED> {
    const { question, answer, answerer, outcome } = record;
    const { ask, scope } = this;
    const { run } = scope;
    // A run that only looks for undos goes the way that the task went.
    const judges = run.kind !== 'dry-run';
    if (judges) this.assertNotOverruled([record]);
    if (judges && (!this.isSame(question) || (!answer && ask.timeoutMs === undefined && !ask.child)))
      return CHANGED;
    if (judges && answer && !this.isAsked(answerer, question)) return CHANGED;
    // A yes to one attachment is no yes to another of the same name.
    const isByFiles =
      answer && judges && (ask.about ?? null) === null && hasStreamedFile(fieldsOf(ask.content));
    if (
      isByFiles &&
      !(await haveSameFiles(question?.prompt ?? [], await this.prompt(), run.services.storage))
    )
      return CHANGED;
    const { secrets } = run;
    if (answer) secrets?.names.push(...secretNamesOf(question?.schema));
    const data = jsonCopy(secrets?.answer(this.key) ?? outcome?.value);
    const isAccepted = answer && ask.contract && run.fold.journal.isFollowed(record);
    const at = isAccepted ? (answerer?.at ?? record.startedAt) : undefined;
    const { contract } = ask;
    const parse =
      contract && ((json: JsonValue) => parseForRun(run, [this.key, outcome?.value], contract, json, at));
    if (answer && secrets && secrets.answer(this.key) === undefined && hasGap(record)) {
      discardContent(ask.content);
      if (judges) return { parts: answer, value: secrets.lacking(record, scope) };
      return {
        parts: answer,
        value: parse ? secrets.guarded(await secrets.parseMasked(data ?? null, parse)) : data,
      };
    }
    const verdict = answer && (await parse?.(data ?? null));
    if (verdict && !verdict.ok) {
      // A secret that was sent again may have a typo.
      const mayBeTypo = ({ pointer }: Problem): boolean =>
        lacksSecret(pointerKeys(pointer).reduce((value, key) => Object(value)[key], outcome?.value));
      if (run.fold.question?.forSecrets && hasGap(record) && verdict.problems.every(mayBeTypo))
        secrets?.askAgain(record, verdict);
      [this.before, this.against] = [question, { problems: verdict.problems }];
      return CHANGED;
    }
    if (verdict) {
      const fields = [...declaredFields(question?.schema, data), ...(outcome?.fields ?? [])];
      keepFields(run, `The answer to ${this.what}`, ask.schema, data, fields);
    }
    discardContent(ask.content);
    const value = verdict ? keepDefaults(run, this.key, ask.schema, data, verdict.value) : data;
    return answer && { parts: answer, value, answerer };
  }

  /** An answer comes between two runs, so within one a question can only pass its deadline. */
  async do(record: Operation | undefined): Promise<EndedEntry> {
    const { key, scope } = this;
    const { journal } = scope.run.fold;
    if (!record && this.ask.answeredBy === 'app' && secretNamesOf(this.ask.schema).length > 0)
      throw new UsageError(
        'An answer from the app is stored and shown, so its schema cannot have a secret. Check that before A2aTasks.answer, or give the field `writeOnly: false`.',
      );
    if (!record && this.ask.assign)
      this.assertNotOverruled(
        journal.all.filter(
          (one) => one.dropped && one.answer && !scope.run.asked.has(one.key) && !journal.isFollowed(one),
        ),
      );
    if (record && this.isSame(record.question)) this.before = record.question;
    const until = (record && this.before?.until) ?? Infinity;
    const question = { isOpen: record !== undefined, entry: () => this.entry() };
    const waiting = scope.run.waits.until({
      key,
      question,
      dueAt: () => until,
      isAbandoned: () => this.ask.isAbandoned?.() ?? false,
    });
    scope.run.emit('question');
    await waiting;
    return { type: 'ended', key, kind: 'question', failed: true };
  }

  /** A question is known by its `about` where both have one, and else by its content. */
  private isSame(recorded: Question | undefined): boolean {
    const { about, answeredBy } = this.ask;
    if (about === undefined || recorded?.about === undefined) return recorded?.digest === this.digest;
    return recorded.answeredBy === answeredBy && digest(recorded.about) === digest(about);
  }

  /** An answer counts only while the code still asks the person who gave it. */
  private isAsked(answerer: Answerer | undefined, recorded: Question | undefined): boolean {
    const assignment = this.ask.assign?.(0, recorded?.assignment);
    if (!assignment) return true;
    return answerer !== undefined && isAmong(audienceOf(assignment), this.scope.run.fold.caller, answerer.by);
  }

  /** A "no" is not put to someone else because a deploy has left out the person who gave it. */
  private assertNotOverruled(records: Operation[]): void {
    const overruled = records.filter(
      (one) => one.answerer && isRefusal(one) && !this.isAsked(one.answerer, one.question),
    );
    this.scope.run.stickAt(
      overruled,
      (some) =>
        `This run came to ${this.what}, and not to ${some.map(({ answerer }) => JSON.stringify(answerer?.by.id)).join(' or ')}, whose answer may be a refusal. ${FORCE_WORDS}`,
    );
  }

  private audienceInWords(): string {
    const { to, except = [] } = this.ask.assign?.(0, undefined) ?? {};
    return to ? ` for ${JSON.stringify(to)}${except[0] ? ` except ${JSON.stringify(except)}` : ''}` : '';
  }

  private findKey(): string {
    const { scope, ask } = this;
    const { journal } = scope.run.fold;
    const label = questionLabel(ask.key, this.digest);
    if (ask.key !== undefined) return scope.nextKey(label);
    const isFree = (key: string): boolean => !scope.run.asked.has(key) && givenKey(key) === undefined;
    const isTaken = ({ key, question, answer }: Operation): boolean =>
      Boolean(answer) &&
      question?.digest === this.digest &&
      givenKey(key) === undefined &&
      (scope.run.asked.get(key) ?? this.digest) !== this.digest &&
      this.isSame(question);
    scope.run.stickUnlessWaived(
      scope.run.kind === 'dry-run' ? [] : journal.all.filter(isTaken).map(({ key }) => key),
      () =>
        `The answer to ${this.what} has gone to a new question about the same thing. Give the new one a \`key\`.`,
    );
    const same = journal.all.filter(({ key, question }) => question && isFree(key) && this.isSame(question));
    // Several may be about the same thing, and then their words tell them apart.
    let key = (same.find(({ question }) => question?.digest === this.digest) ?? same[0])?.key;
    while (key === undefined) {
      const next = scope.nextKey(label);
      if (!journal.operations.has(next) && isFree(next)) key = next;
    }
    return key;
  }

  private async entry(): Promise<StatusEntry> {
    const { fold, services } = this.scope.run;
    const { schema, about, answeredBy, askedBy, answerFrom, open, child } = this.ask;
    const { key, before } = this;
    const prompt = await this.prompt();
    const id = before?.id ?? this.ask.id ?? nextQuestionId(fold);
    const until = before?.until ?? this.until;
    const assignment = this.ask.assign?.(services.clock.now(), before?.assignment);
    const details = { about, until, answeredBy, askedBy, answerFrom, open, child, assignment };
    return questionEntry(
      fold,
      { kind: 'ask', id, prompt, schema, key, digest: this.digest, ...details },
      this.against,
    );
  }

  /** A stream can be read only once. */
  private prompt(): Promise<Part[]> {
    return (this.rendered ??= Promise.resolve(render(fieldsOf(this.ask.content), this.scope.run.fileTarget)));
  }
}
