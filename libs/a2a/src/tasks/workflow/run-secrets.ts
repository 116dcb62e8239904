import { isJsonObject, type JsonObject, type JsonValue } from '../../wire/json.js';
import type { Problem } from '../../wire/problem.js';
import type { Part } from '../../wire/types.js';
import type { StatusEntry } from '../format/index.js';
import { questionEntry } from '../questions/index.js';
import {
  guardStandIns,
  hasGap,
  HIDDEN,
  lacksSecret,
  parseMasked,
  secretNamesOf,
  Secrets,
  secretsQuestion,
  usesSecret,
} from '../secrets/index.js';
import { isWork, type Operation } from '../state/index.js';
import type { Conclusion } from './ending.js';
import type { Run } from './run.js';
import type { RunStart } from './runnable.js';

/** The secrets that one run has, and what it does about those that it lacks. */
export class RunSecrets {
  private readonly standIns = new Set<unknown>();

  /** `json` is the input as the run has it. */
  constructor(
    private readonly run: Run,
    private readonly start: Pick<RunStart, 'answers' | 'guardsMasks'> = {},
    private readonly input: { schema?: JsonObject; json?: JsonValue } = {},
  ) {}

  /** The names of the secret fields of the input, and of the answers so far. */
  get names(): string[] {
    const { all } = this.run.fold.journal;
    return [this.input.schema, ...all.map((one) => one.answer && one.question?.schema)].flatMap(
      secretNamesOf,
    );
  }

  /** The answer with its secrets, if this run has them. */
  answer(key: string): JsonValue | undefined {
    return this.start.answers?.get(key);
  }

  /** Ends the run by asking for the secrets of the input, of the answer that is `wanted`, and of those that it is sure to need. */
  ask(wanted?: Operation): Conclusion {
    const { fold } = this.run;
    // A handler that has read one spent answer after another would otherwise cost a question for each.
    const wantsAll = wanted && fold.question?.forSecrets;
    const isNeeded = (one: Operation): unknown =>
      one === wanted || this.answer(one.key) || !this.isSpent(one) || (wantsAll && !one.question?.child);
    const keys = fold.journal.all.filter((one) => hasGap(one) && isNeeded(one)).map(({ key }) => key);
    const inputLacks = secretNamesOf(this.input.schema).length > 0 && lacksSecret(fold.data);
    const question = (): StatusEntry => questionEntry(fold, secretsQuestion(fold, inputLacks, keys));
    return { kind: 'asking', about: 'auth', question };
  }

  /** What a handler gets for an answer whose secrets this run lacks. Only to look at a spent one ends the run, as any other does at once. */
  lacking(record: Operation, isReadAtOnce: boolean): unknown {
    const { run } = this;
    const askAgain = (_?: object, property?: unknown): undefined => {
      if (property === 'then') return;
      if (run.isOver) throw usesSecret();
      run.conclude(this.ask(record));
      throw run.overError();
    };
    if (!this.isSpent(record) || (isReadAtOnce && !record.question?.child)) askAgain();
    return isReadAtOnce
      ? record.outcome?.value
      : new Proxy({}, { get: askAgain, has: askAgain as never, ownKeys: askAgain as never });
  }

  /** For a dry run, which cannot ask. */
  parseMasked(
    stored: JsonValue,
    parse: (json: JsonValue) => Promise<{ value: unknown } | { problems: Problem[] }>,
  ): Promise<unknown> {
    return parseMasked(stored, this.standIns, parse);
  }

  guarded(value: unknown): unknown {
    return this.start.guardsMasks ? guardStandIns(value, this.standIns, this.run) : value;
  }

  /** The parts without this run's secrets, nor any field that is named as a password. */
  hideIn(parts: Part[]): Part[] {
    const { operations } = this.run.fold.journal;
    const secrets = new Secrets([], (name) => /password$/i.test(name));
    secrets.add(this.standIns);
    secrets.add(Secrets.of(this.input.schema, this.input.json));
    for (const [key, whole] of this.start.answers ?? [])
      secrets.add(Secrets.of(operations.get(key)?.question?.schema, whole));
    return secrets.hideIn(parts);
  }

  /** Work has followed it, and it holds nothing but secrets, as a one-time code does, or was for a child. */
  private isSpent({ position, outcome, question }: Operation): boolean {
    const value = outcome?.value;
    const isAllSecret = isJsonObject(value) && Object.values(value).every((one) => one === HIDDEN);
    return (
      (isAllSecret || question?.child !== undefined) &&
      this.run.fold.journal.all.some((one) => isWork(one) && one.after >= position)
    );
  }
}
