import { memory, type Permit } from '../../platform/back-pressure/index.js';

/** What a run has read of other tasks, as it counts in `memory.runs`. */
export class Keeping {
  weight = 0;
  private permit: Permit | undefined;

  /** Throws a 503 if there is no room. To wait for some, with a part in hand, could keep two runs waiting for each other. */
  add(weight: number): void {
    this.permit?.release();
    this.permit = memory.runs.takeOrThrow((this.weight += weight));
  }

  releaseAfter(done: Promise<unknown> = Promise.resolve()): void {
    const release = (): void => this.permit?.release();
    done.then(release, release);
  }
}
