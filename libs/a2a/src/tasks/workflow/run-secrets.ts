import { isJsonObject, type JsonObject, type JsonValue } from '../../wire/json.js';
import type { Problem } from '../../wire/problem.js';
import type { Part } from '../../wire/types.js';
import { UsageError } from '../exceptions.js';
import type { StatusEntry } from '../format/index.js';
import { questionEntry, type Objection } from '../questions/index.js';
import {
  guardStandIns,
  hasGap,
  HIDDEN,
  parseMasked,
  secretNamesOf,
  Secrets,
  secretsQuestion,
  usesSecret,
} from '../secrets/index.js';
import { isWork, type Operation, type TaskFold } from '../state/index.js';
import type { Conclusion } from './ending.js';
import type { RunServices } from './services.js';
import { unreadable } from './values.js';

const ONLY_THEN = 'It needs its secrets again, so only a start-up or a resume tries it.';

/** What a run takes of secrets from whatever starts it. */
export interface GivenSecrets {
  /** The answers that have secrets, by their questions' keys. */
  answers?: Map<string, JsonValue>;
  /** For a run that looks for undos: the stand-ins for secrets are objects, which throw if an undo uses them. */
  guardsMasks?: boolean;
}

/** What the secrets need of their `Run`. */
interface SecretRun {
  readonly fold: TaskFold;
  readonly services: RunServices;
  readonly isOver: boolean;
  readonly overError: () => Error;
  conclude(end: Conclusion): void;
}

/** The secrets that one run has, and what it does about those that it lacks. */
export class RunSecrets {
  private readonly standIns = new Set<unknown>();
  /** The answers that the handler has been given without their secrets. */
  private readonly spent = new Set<Operation>();
  /** The names of the secret fields of the input, and of the answers that the handler has come to. */
  readonly names: string[];

  constructor(
    private readonly run: SecretRun,
    private readonly start: GivenSecrets,
    private readonly inputSchema: JsonObject | undefined,
  ) {
    this.names = [...secretNamesOf(inputSchema)];
  }

  /** The answer with its secrets, if this run has them. */
  answer(key: string): JsonValue | undefined {
    return this.start.answers?.get(key);
  }

  /**
   * Ends the run by asking for the secrets of the input, of the answer that is `wanted`, and of those that it is sure to need.
   * A stuck task troubles its caller only once something may have changed.
   */
  ask(wanted?: Operation, against?: Objection): Conclusion {
    const { fold, services } = this.run;
    const { stuck, actions } = fold;
    if (stuck && Math.max(services.clock.startedAt, actions.at(-1)?.at ?? 0) < stuck.at) {
      const message = stuck.message.endsWith(ONLY_THEN) ? stuck.message : `${stuck.message} ${ONLY_THEN}`;
      return { kind: 'stuck', message, risks: stuck.risks };
    }
    // A handler that has read one spent answer after another would otherwise cost a question for each.
    const wantsAll = wanted && !against && fold.question?.forSecrets;
    const isNeeded = (one: Operation): unknown =>
      one === wanted || this.answer(one.key) || !this.isSpent(one) || (wantsAll && !one.question?.child);
    const keys = fold.journal.all.filter((one) => hasGap(one) && isNeeded(one)).map(({ key }) => key);
    const question = (): StatusEntry =>
      questionEntry(fold, secretsQuestion(fold, this.inputSchema, keys), against);
    return { kind: 'asking', about: 'auth', question };
  }

  askAgain(wanted: Operation, against?: Objection): never {
    this.run.conclude(this.ask(wanted, against));
    throw this.run.overError();
  }

  /** What the handler of this scope gets for an answer whose secrets the run lacks. A spent one is asked for only if it is looked at. */
  lacking(record: Operation, scope: { current: { keys?: string[] } }): unknown {
    const { run } = this;
    if (!this.isSpent(record)) this.askAgain(record);
    if (record.question?.child) return record.outcome?.value;
    this.spent.add(record);
    return unreadable(() => {
      if (run.isOver) throw usesSecret();
      // To end the run here would have that work begin again, though it may have had its effect.
      const steps = scope.current.keys?.map((key) => run.fold.journal.operations.get(key));
      if (steps?.some((step) => step?.commit ?? step?.undo ?? step?.acts))
        throw new UsageError(
          'A step with an effect reads the secret of an earlier answer, which is not stored. Read that field above the step, so that the caller is asked again first.',
        );
      return this.askAgain(record);
    });
  }

  /** For a step that must not begin twice: asks first if its code names a field of a spent answer, and of no fresh one. */
  beforeWork(work: (step: never) => unknown): void {
    if (this.spent.size === 0) return;
    const words = new Set(String(work).split(/\W+/));
    for (const fresh of this.start.answers?.values() ?? [])
      for (const name in Object(fresh)) words.delete(name);
    const named = [...this.spent].findLast(({ outcome }) =>
      Object.keys(Object(outcome?.value)).some((name) => words.has(name)),
    );
    if (named) this.askAgain(named);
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

  /** The parts with no data in the fields that have those names, or are named as a password. It is the same on every run. */
  hideIn(parts: Part[]): Part[] {
    const secrets = new Secrets(this.names.filter(Boolean), (name) => /password$/i.test(name));
    return parts.map((part) => (part.data === undefined ? part : { ...part, data: secrets.hide(part.data) }));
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
