import type { JsonValue } from '../../wire/json.js';
import type { Artifact, Part } from '../../wire/types.js';
import {
  endOfCall,
  stepNames,
  type ArtifactEntry,
  type ChildTask,
  type Question,
  type Wait,
  type WorkEntry,
} from '../format/index.js';
import { applyToStep, type StepLog } from './step-log.js';
import { WaitLog } from './wait-log.js';

export interface Answer {
  position: number;
  /** What was asked. */
  digest: string | undefined;
  prompt: Part[];
  /** Absent where the `ask` ended with no answer. */
  given?: { parts: Part[]; data: JsonValue | undefined };
}

/** Where the last run that waited came to an end. The caller has all that was published up to there. */
export type ResumePoint = { questionKey: string } | { waits: Map<string, Wait>; position: number };

/** What the log says of a handler's earlier runs. A position is the task's version with that entry in it. */
export class ReplayRecord {
  readonly steps = new Map<string, StepLog>();
  readonly answers = new Map<string, Answer>();
  readonly children = new Map<string, ChildTask>();
  /** What each step published, so that a run which skips the step still has its output. */
  readonly stepOutput = new Map<string, ArtifactEntry[]>();
  /** For each artifact changed since the resume point, what it held there. */
  readonly beforeChange = new Map<string, Artifact | undefined>();
  resumePoint: ResumePoint | undefined;
  /** Set from the end of a run that waits for time, an event or a child, until the next run. */
  suspension: { waits: Wait[] } | undefined;
  restarts = 0;
  /** The last run was stopped by a shutdown, so the next one is no restart. */
  handedOver = false;
  /** Whether any entry so far can have given the task an alarm. */
  usesAlarm = false;
  /** The position of the last failure or time-out, and of the last time that a new step began after one. */
  setbackAt = 0;
  wentOnAt = 0;
  private waitLog: WaitLog | undefined;

  /** Made on demand, since most tasks have none. */
  get waits(): WaitLog {
    return (this.waitLog ??= new WaitLog());
  }

  /** The steps that are still to be undone if the task does not complete, newest first. */
  toUndo(): StepLog[] {
    const place = ({ position = Number.MAX_SAFE_INTEGER }: StepLog): number => position;
    return [...this.steps.values()]
      .filter(({ undo, state, cutShort }) => undo?.state === 'pending' && (state === 'done' || cutShort))
      .sort((a, b) => place(b) - place(a));
  }

  /** Gives `false` for an entry that it does not know. */
  apply(entry: WorkEntry, position: number, question: Question | undefined): boolean {
    if (isSetback(entry)) this.setbackAt = position;
    switch (entry.type) {
      case 'step':
      case 'step-failed':
      case 'step-begun':
      case 'undo': {
        const step = this.steps.get(entry.key) ?? { key: entry.key, state: 'running', attempts: 0 };
        applyToStep(step, entry, position);
        this.steps.set(entry.key, step);
        this.usesAlarm ||= step.undo !== undefined;
        return true;
      }
      case 'wait':
      case 'wait-over':
      case 'event':
      case 'event-skipped':
        this.waits.apply(entry, position);
        this.usesAlarm = true;
        return true;
      case 'child': {
        const key = `${entry.child.peer} ${entry.child.taskId}`;
        if (entry.open) this.children.set(key, entry.child);
        else this.children.delete(key);
        this.usesAlarm = true;
        return true;
      }
      case 'suspended':
        this.suspension = entry;
        this.resumePoint = { waits: new Map(entry.waits.map((wait) => [wait.key, wait])), position };
        this.usesAlarm = true;
        this.runEnded(true);
        return true;
      case 'went-on':
        this.wentOnAt = position;
        return true;
      case 'resumed':
        this.suspension = undefined;
        return true;
      case 'unanswered':
        this.answered(question, undefined, position);
        return true;
      case 'handed-over':
        this.handedOver = true;
        return true;
      case 'restart':
        if (!this.handedOver) this.restarts += 1;
        this.handedOver = false;
        this.runEnded(false);
        return true;
      default:
        return false;
    }
  }

  asked(question: Question): void {
    this.usesAlarm ||= question.until !== undefined || question.child !== undefined;
    this.runEnded(question.kind === 'ask');
  }

  answered(question: Question | undefined, given: Answer['given'], position: number): void {
    const { key = '', digest, prompt = [] } = question ?? {};
    this.answers.set(key, { position, digest, prompt, given });
    this.resumePoint = { questionKey: key };
  }

  /** `before` gives a copy of the artifact as it was. */
  changing(entry: ArtifactEntry, before: () => Artifact | undefined): void {
    const id = entry.artifact.artifactId;
    if (entry.reset) this.beforeChange.delete(id);
    else if (!this.beforeChange.has(id)) this.beforeChange.set(id, before());
    this.published(entry);
  }

  published(entry: ArtifactEntry): void {
    for (const key of entry.steps ?? []) {
      const output = this.stepOutput.get(key);
      if (output) output.push(entry);
      else this.stepOutput.set(key, [entry]);
    }
  }

  /** The next run publishes all of its output again, in place of these artifacts. */
  startOver(artifactIds: Iterable<string>): void {
    this.resumePoint = undefined;
    for (const id of [...artifactIds, ...this.beforeChange.keys()]) this.beforeChange.set(id, undefined);
  }

  private runEnded(keepsOutput: boolean): void {
    if (keepsOutput) this.beforeChange.clear();
    for (const key of this.stepOutput.keys())
      if (this.steps.get(key)?.position === undefined) this.stepOutput.delete(key);
  }
}

function isSetback(entry: WorkEntry): boolean {
  if (entry.type === 'step-failed') return entry.retryAt === undefined;
  if (entry.type === 'wait-over') return entry.event === undefined && entry.key.startsWith('event');
  if (entry.type !== 'step') return entry.type === 'unanswered';
  return entry.key.includes('a2a') && endOfCall(stepNames(entry.key).at(-1) ?? '', entry.result) === 'failed';
}
