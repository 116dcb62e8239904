import type { FoundData } from '../../content/find-data.js';
import type { JsonDownload } from '../../platform/back-pressure/index.js';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import type { Part } from '../../wire/types.js';
import { inEmptyContext } from '../empty-context.js';
import type { Question } from '../format/index.js';
import type { Objection } from '../questions/index.js';
import { TaskWriter, type TaskFold } from '../state/index.js';
import type { SkillRef } from '../store.js';
import type { Conclusion } from './ending.js';
import { Run } from './run.js';
import type { GivenSecrets } from './run-secrets.js';
import type { RunServices } from './services.js';

/** How long a handler gets to go through what it has recorded. */
const DRY_RUN_MS = 30_000;

/** What a run takes from the message that starts it. A run that starts later does without. */
export interface RunStart extends GivenSecrets {
  /** The live request, as the skill's own pipeline admitted it. */
  admission?: unknown;
  /** The input, validated just now. */
  input?: { value: unknown };
}

/** How a skill finds its input in a message, and checks it. */
export interface InputRules {
  /** Of its data, if it takes any. */
  readonly schema: JsonObject | undefined;
  readonly isOptional: boolean;
  /** Whether this stored input had a secret, which no task keeps. */
  lacksSecret(data: JsonValue | undefined): boolean;
  /** The data in these parts, which follow `earlier` data. It may have to be downloaded, and then takes up `room`. */
  read(parts: readonly Part[], earlier: JsonValue | undefined, room: JsonDownload): Promise<FoundData>;
  /** Checks the task's input as a whole, now that `parts` have brought what was `found`. */
  check(fold: TaskFold, parts: readonly Part[], found: FoundData): Promise<{ value: unknown } | Objection>;
  /** Whether these parts bring data or files that would make the task's input valid. */
  isCompletedBy(parts: readonly Part[], fold: TaskFold): Promise<boolean>;
}

/** A skill, as far as the engine needs to know it. */
export interface Runnable extends SkillRef {
  readonly timeoutMs: number | undefined;
  readonly restarts: number | undefined;
  readonly queue: boolean;
  readonly rejectsInvalidInput: boolean;
  /** Whether input that a router read needs the caller's yes, or only JSON in a sentence that may speak against it. */
  readonly confirms: boolean | 'in doubt';
  /** Whether the handler changes something and cannot be told to stop, so that a run is one `commit` step. */
  readonly isAtomic: boolean;
  /** Whether the handler has a parameter for the message's text, and one for its `TaskContext`. */
  readonly takesText: boolean;
  readonly takesTask: boolean;
  /** How long its ended tasks are kept, if not as retention says. A cap only ever shortens that. */
  readonly keeping: { ms: number; isCap: boolean } | undefined;
  readonly input: InputRules;
  /** The question that asks for its input. */
  inputQuestion(fold: TaskFold): Question;
  /** Runs the handler, and gives what came of it: nothing, if the run had ended by then. */
  execute(run: Run, start: RunStart): Promise<Conclusion | undefined>;
}

/** The skills that this process serves. */
export interface Catalog {
  readonly agentIds: string[];
  find(agentId: string, skill: SkillRef | null): Runnable | undefined;
  /** The agent's URL, as far as it is known with no request. */
  urlOf(agentId: string): string;
  /** The versions of one skill come lowest first. */
  skillsOf(agentId: string): readonly Runnable[];
  /** Whether a later version is served in this one's place. Any other unknown skill may be served elsewhere, or soon. */
  isRemoved(agentId: string, skill: SkillRef | null): boolean;
}

/** By default a run that is cut short starts again only if the task has a record, since its handler is then replayed anyway. */
export function restartsOf({ restarts }: Runnable, fold: TaskFold): number {
  return restarts ?? (fold.hasOperations ? 3 : 0);
}

/** An undo or a schema cannot be stored, so it is had by running the handler through its records. The fold is used up. */
export async function replayForHooks(
  skill: Runnable,
  fold: TaskFold,
  services: RunServices,
  start: RunStart = {},
): Promise<Pick<Run, 'hooks' | 'obstacle'>> {
  const run = new Run(new TaskWriter(fold), services, 'dry-run');
  const end = (): void => run.interrupt({ kind: 'lost', reason: 'The run has only looked at its records.' });
  const timer = setTimeout(end, DRY_RUN_MS).unref();
  // The handler must not see the user or the transaction of whoever answers, notifies or cancels.
  inEmptyContext(() => void skill.execute(run, start).then(end, end));
  await run.done;
  clearTimeout(timer);
  return run;
}
