import { kindOf } from '../../content/parts.js';
import type { Part } from '../../wire/types.js';
import { statusEntry, type ArtifactEntry, type Entry } from '../format/index.js';
import { HeldOutput } from '../replay/index.js';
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

/** A run's output: kept in order, held back while the run repeats itself, and given its artifact ids. */
export class RunOutput {
  /** Settles when all that was pushed is in the log's hands. `undefined` when it is already. */
  busy: Promise<void> | undefined;
  private readonly held: HeldOutput<{ draft: Draft; placement: Placement }>;
  private readonly counts = { text: 0, data: 0, file: 0 };

  /** Without a `sink`, all output is discarded. */
  constructor(
    private readonly fold: TaskFold,
    private readonly sink: Sink | undefined,
  ) {
    this.held = new HeldOutput(fold.replay, fold.version);
  }

  get heldCount(): number {
    return this.held.count;
  }

  /** Takes back what an earlier run published after it last waited. */
  reset(): void {
    for (const entry of this.held.resets()) this.sink?.add(entry);
  }

  push(draft: Draft, placement: Placement): void {
    const { sink, held } = this;
    if (!sink) return draft.discard?.();
    if (held.isHolding) {
      held.hold({ draft, placement });
      if (held.isOverfull) this.release();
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
      this.push({ render: () => artifact.parts }, placement);
    }
  }

  /** The run is back where the last one waited: the caller has all that came before. */
  caughtUp(): void {
    for (const { draft } of this.held.end(true)) draft.discard?.();
  }

  /** The run will not get back there, so what it held is new. */
  release(): void {
    for (const { draft, placement } of this.held.end(false)) this.push(draft, placement);
  }

  discard(): void {
    for (const { draft } of this.held.end(false)) draft.discard?.();
  }

  private place(parts: Part[], placement: Placement): void {
    if (placement === 'progress') return this.sink?.add(statusEntry(this.fold, 'TASK_STATE_WORKING', parts));
    if (parts.length === 0) return;
    const { id = this.nextId(parts), lastChunk, steps } = placement;
    const append = this.held.continues(id) && placement.append && this.fold.artifacts.has(id);
    const artifact = append
      ? { artifactId: id, parts }
      : { artifactId: id, name: placement.name ?? id, parts };
    this.sink?.add({ type: 'artifact', artifact, append, lastChunk, steps });
  }

  private nextId(parts: Part[]): string {
    const kinds = parts.map(kindOf);
    const kind = kinds.includes('file') ? 'file' : kinds.includes('data') ? 'data' : 'text';
    for (;;) {
      const id = `${kind}-${this.counts[kind]++}`;
      if (!this.fold.artifacts.has(id) && !this.held.isReserved(id)) return id;
    }
  }
}
