import type { ContentFields } from '../../content/content.js';
import { kindOf } from '../../content/parts.js';
import { toParts } from '../../content/to-parts.js';
import type { FileTarget } from '../../content/outgoing-file.js';
import { writeUnknown, type Checked, type Contract, type Transformed } from '../../contracts/index.js';
import type { JsonValue } from '../../wire/json.js';
import { problemsInWords } from '../../wire/problem.js';
import type { Artifact, Part } from '../../wire/types.js';
import { OutputError } from '../exceptions.js';
import { statusEntry, type ArtifactEntry, type Entry } from '../format/index.js';
import { copyArtifact, mergeArtifact, type TaskFold } from '../state/index.js';

/** More than this cannot be the replay of anything, and would be held for ever. */
const SPARE = 100_000;

/** Where parts go: into an artifact, or into a working status. */
export type Placement =
  { id?: string; name?: string; append: boolean; lastChunk: boolean; steps?: string[] } | 'progress';

/** Output that has not been made into parts yet, so that what is discarded costs nothing. */
export interface Draft {
  render(): Rendered;
  discard?(): void;
}

interface Sink {
  add(entry: Entry): void;
  fail(error: unknown): void;
  readonly besideBranch: 'in turn' | 'out of turn' | undefined;
}

export type Rendered = Part[] | Promise<Part[]>;

/** Content as parts, with its data checked and stripped. */
export function render(
  fields: ContentFields,
  target: () => FileTarget,
  contract?: Contract,
  transformed?: Transformed,
): Rendered {
  if (fields.data === undefined) return toParts(fields, undefined, target);
  const verdict = contract ? contract.serialize(fields.data, transformed) : writeUnknown(fields.data);
  const layOut = (checked: Checked<JsonValue>): Rendered => {
    if (!checked.ok)
      throw new OutputError(`The data breaks its schema: ${problemsInWords(checked.problems)}.`);
    return toParts(fields, checked.value, target);
  };
  return verdict instanceof Promise ? verdict.then(layOut) : layOut(verdict);
}

/** A run's output: kept in order, held back while the run repeats itself, and given its artifact ids. */
export class RunOutput {
  /** Settles when all that was pushed is in the log's hands. `undefined` when it is already. */
  busy: Promise<void> | undefined;
  /** How many chunks and artifacts the handler has pushed outside its steps. Below zero, the number proves nothing. */
  published = 0;
  /** The latest of them came while another branch was at an operation. */
  private isInBranches = false;
  private held: { draft: Draft; placement: Placement }[] | undefined;
  /** The artifacts that this run has begun. `undefined` once it has caught up, and goes on from the last run's. */
  private begun: Set<string> | undefined = new Set();
  /** The artifacts that recorded steps will publish again. */
  private readonly reserved: Set<string> | undefined;
  /** Each artifact that a step has written to: as it was before, and what has come since. */
  private changes: Map<string, { before: Artifact | undefined; since: ArtifactEntry[] }> | undefined;
  private readonly counts = { text: 0, data: 0, file: 0 };

  /** Without a `sink`, all output is discarded. */
  constructor(
    private readonly fold: TaskFold,
    private readonly sink: Sink | undefined,
  ) {
    if (!fold.hasOperations) return;
    this.held = [];
    this.reserved = new Set(
      [...fold.journal.stepOutput.values()].flat().map(({ artifact }) => artifact.artifactId),
    );
  }

  get heldCount(): number {
    return this.held?.length ?? 0;
  }

  /** Takes back what an earlier run published after it last waited, since this run makes that again. */
  reset(): void {
    for (const [id, before] of Array.from(this.fold.beforeChange))
      this.sink?.add({ ...replacement(id, before), reset: true });
  }

  push(draft: Draft, placement: Placement): void {
    if (placement !== 'progress' && !placement.steps) {
      const beside = this.sink?.besideBranch;
      this.isInBranches = beside !== undefined;
      this.published = this.published < 0 || beside === 'out of turn' ? -1 : this.published + 1;
    }
    this.put(draft, placement);
  }

  private put(draft: Draft, placement: Placement): void {
    const { sink, held } = this;
    if (!sink) return draft.discard?.();
    if (held) {
      if (held.push({ draft, placement }) > 2 * this.fold.version + SPARE) this.release();
      return;
    }
    try {
      const rendered = draft.render();
      if (!this.busy && !(rendered instanceof Promise)) return this.place(rendered, placement);
      const busy: Promise<void> = Promise.all([rendered, this.busy])
        .then(([parts]) => this.place(parts, placement))
        .catch((error: unknown) => sink.fail(error))
        .finally(() => {
          if (this.busy === busy) this.busy = undefined;
        });
      this.busy = busy;
    } catch (error) {
      draft.discard?.();
      sink.fail(error);
    }
  }

  /** Publishes again what a step did, for a run that skips the step. */
  replay(entries: ArtifactEntry[], steps: string[] | undefined): void {
    for (const { artifact, append, lastChunk } of entries) {
      const placement = { id: artifact.artifactId, name: artifact.name, append, lastChunk, steps };
      this.put({ render: () => artifact.parts }, placement);
    }
  }

  /** Takes back what the failed attempt of this step has published, and leaves what other branches have. */
  withdraw(key: string): void {
    for (const [id, change] of this.changes ?? []) {
      const others = change.since.filter(({ steps }) => !steps?.includes(key));
      if (others.length === change.since.length) continue;
      change.since = others;
      this.sink?.add(
        replacement(id, others.reduce(mergeArtifact, change.before && copyArtifact(change.before))),
      );
    }
  }

  /**
   * The run is back where the last one waited: the caller has all that came before. But a parallel branch that awaits
   * something else may be further on than it was then, or less far. Then this run's output takes the place of all.
   * What follows is held until the run has also come to the work recorded since, without which it may be false.
   */
  caughtUp(): void {
    const { held, fold } = this;
    if (!held) return;
    const before = fold.resumePoint?.published;
    if (before !== undefined && (before < 0 || (this.isInBranches && before !== this.published))) {
      for (const id of Array.from(fold.artifacts.keys())) this.sink?.add(replacement(id));
      this.held = held.filter(({ draft, placement }) => placement !== 'progress' || draft.discard?.());
      this.release();
    } else {
      this.begun = undefined;
      this.discard();
    }
    this.held = [];
  }

  /** The replay is over, so what is still held is new. */
  release(): void {
    const { held = [] } = this;
    this.held = undefined;
    for (const { draft, placement } of held) this.put(draft, placement);
  }

  discard(): void {
    for (const { draft } of this.held ?? []) draft.discard?.();
    this.held = undefined;
  }

  private place(parts: Part[], placement: Placement): void {
    const { fold } = this;
    if (placement === 'progress') return this.sink?.add(statusEntry(fold, 'TASK_STATE_WORKING', parts));
    if (parts.length === 0) return;
    const { id = this.nextId(parts), lastChunk, steps } = placement;
    const existing = fold.artifacts.get(id);
    const append = (this.begun?.has(id) ?? true) && placement.append && existing !== undefined;
    this.begun?.add(id);
    const artifact = append
      ? { artifactId: id, parts }
      : { artifactId: id, name: placement.name ?? id, parts };
    const entry: ArtifactEntry = { type: 'artifact', artifact, append, lastChunk, steps };
    if (steps && !(this.changes ??= new Map()).has(id))
      this.changes.set(id, { before: existing && copyArtifact(existing), since: [] });
    this.changes?.get(id)?.since.push(entry);
    this.sink?.add(entry);
  }

  private nextId(parts: Part[]): string {
    const kinds = parts.map(kindOf);
    const kind = kinds.includes('file') ? 'file' : kinds.includes('data') ? 'data' : 'text';
    for (;;) {
      const id = `${kind}-${this.counts[kind]++}`;
      // A run that has not caught up publishes all from the top, in the place of what the last one did.
      if (!(this.begun ?? this.fold.artifacts).has(id) && !this.reserved?.has(id)) return id;
    }
  }
}

/** The entry that puts an artifact back as it was, or empties it. */
function replacement(
  artifactId: string,
  artifact: Artifact = { artifactId, parts: [{ text: '' }] },
): ArtifactEntry {
  return { type: 'artifact', artifact, append: false, lastChunk: false };
}
