import { SMALL_BYTES } from '../../platform/back-pressure/index.js';
import { RecentMap } from '../recent-map.js';

/** Which logs have large entries, as far as this process has seen. A store cannot tell without reading them. */
export class LargeLogs {
  private readonly logs = new RecentMap<string, { until: number; length: number }>(10_000);

  /** `texts` are the entries that follow version `after`. */
  note(taskId: string, after: number, texts: string[]): void {
    const index = texts.findLastIndex(({ length }) => length > SMALL_BYTES);
    const until = after + index + 1;
    if (index < 0 || this.follows(taskId, until - 1)) return;
    this.logs.set(taskId, { until, length: texts[index]?.length ?? 0 });
  }

  /** Whether a large entry is known to follow this version. */
  follows(taskId: string, after: number): boolean {
    return (this.logs.get(taskId)?.until ?? 0) > after;
  }

  /** The least that the log weighs. */
  weightOf(taskId: string): number {
    return this.logs.get(taskId)?.length ?? 0;
  }
}
