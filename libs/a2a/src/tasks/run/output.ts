import { kindOf } from '../../content/parts.js';
import type { Part } from '../../wire/types.js';
import { statusEntry, type ArtifactEntry, type Entry } from '../format/index.js';
import type { TaskFold } from '../state/index.js';
import type { Rendered } from './render.js';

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
}

/** More than this cannot be the replay of anything, and would be held for ever. */
const SPARE_HELD = 100_000;

/** A run's output: kept in order, held back while the run repeats itself, and given its artifact ids. */
export class RunOutput {
  /** Settles when all that was pushed is in the log's hands. `undefined` when it is already. */
  busy: Promise<void> | undefined;
  private held: { draft: Draft; placement: Placement }[] | undefined;
  /** The artifacts that this run has begun. `undefined` once it has caught up, and goes on from the last run's. */
  private begun: Set<string> | undefined = new Set();
  private readonly counts = { text: 0, data: 0, file: 0 };
  private replayedIds: Set<string> | undefined;

  constructor(
    private readonly fold: TaskFold,
    private readonly sink: Sink,
  ) {
    if (fold.lastAnswered !== undefined) this.held = [];
  }

  get heldCount(): number {
    return this.held?.length ?? 0;
  }

  /** Puts each artifact back as it was at the last question, since this run makes the rest again. */
  reset(): void {
    for (const [artifactId, before] of this.fold.beforeChange) {
      const artifact = before ?? { artifactId, parts: [{ text: '' }] };
      this.sink.add({ type: 'artifact', artifact, append: false, lastChunk: false, reset: true });
    }
    if (this.fold.stepOutput.size > 0) {
      const entries = [...this.fold.stepOutput.values()].flat();
      this.replayedIds = new Set(entries.map(({ artifact }) => artifact.artifactId));
    }
  }

  push(draft: Draft, placement: Placement): void {
    if (this.held) {
      if (this.held.push({ draft, placement }) > 2 * this.fold.version + SPARE_HELD) this.release();
      return;
    }
    try {
      const rendered = draft.render();
      if (!this.busy && !(rendered instanceof Promise)) return this.place(rendered, placement);
      const busy: Promise<void> = Promise.all([rendered, this.busy])
        .then(([parts]) => this.place(parts, placement))
        .catch((error: unknown) => this.sink.fail(error))
        .finally(() => {
          if (this.busy === busy) this.busy = undefined;
        });
      this.busy = busy;
    } catch (error) {
      draft.discard?.();
      this.sink.fail(error);
    }
  }

  /** Publishes again what a step did, for a run that skips the step. */
  replay(entries: ArtifactEntry[], steps: string[] | undefined): void {
    for (const { artifact, append, lastChunk } of entries) {
      const placement = { id: artifact.artifactId, name: artifact.name, append, lastChunk, steps };
      this.push({ render: () => artifact.parts }, placement);
    }
  }

  /** The run is back at the last answered question: the caller has all that came before. */
  caughtUp(): void {
    if (!this.held) return;
    this.discard();
    this.begun = undefined;
  }

  /** The run will not get back there, so what it held is new. */
  release(): void {
    const held = this.held ?? [];
    this.held = undefined;
    for (const { draft, placement } of held) this.push(draft, placement);
  }

  discard(): void {
    this.held?.forEach(({ draft }) => draft.discard?.());
    this.held = undefined;
  }

  private place(parts: Part[], placement: Placement): void {
    if (placement === 'progress') return this.sink.add(statusEntry(this.fold, 'TASK_STATE_WORKING', parts));
    if (parts.length === 0) return;
    const { id = this.nextId(parts), lastChunk, steps } = placement;
    const append = placement.append && this.fold.artifacts.has(id) && (this.begun?.has(id) ?? true);
    this.begun?.add(id);
    const artifact = append
      ? { artifactId: id, parts }
      : { artifactId: id, name: placement.name ?? id, parts };
    this.sink.add({ type: 'artifact', artifact, append, lastChunk, steps });
  }

  private nextId(parts: Part[]): string {
    const kinds = parts.map(kindOf);
    const kind = kinds.includes('file') ? 'file' : kinds.includes('data') ? 'data' : 'text';
    for (;;) {
      const id = `${kind}-${this.counts[kind]++}`;
      if (!this.fold.artifacts.has(id) && !this.replayedIds?.has(id)) return id;
    }
  }
}
