import { setImmediate as nextTurn } from 'node:timers/promises';
import { yieldBeforeBlocking, memory, SMALL_BYTES, weightOf } from '../../platform/back-pressure/index.js';
import type { TaskFold } from '../state/index.js';
import type { LogReader, TaskVersion } from './log-reader.js';

interface Viewer {
  see(fold: TaskFold): unknown;
  resolve(seen: unknown): void;
  reject(error: unknown): void;
}

/** Gives all who want to look at one version of a task at the same time one load of it. */
export class SharedViews {
  private readonly waiting = new Map<string, Viewer[]>();

  constructor(private readonly reader: LogReader) {}

  view<T>(task: TaskVersion, see: (fold: TaskFold) => T): Promise<T | undefined> {
    return new Promise((resolve, reject) => {
      const key = `${task.id} ${task.version}`;
      const viewer = { see, resolve, reject } as Viewer;
      const others = this.waiting.get(key);
      if (others) others.push(viewer);
      else void this.serve(key, task, [viewer]);
    });
  }

  private async serve(key: string, task: TaskVersion, viewers: Viewer[]): Promise<void> {
    this.waiting.set(key, viewers);
    try {
      while (viewers.length > 0) await this.reader.lend(task, (fold) => show(fold, viewers));
    } catch (error) {
      for (const viewer of viewers) viewer.reject(error);
    }
    this.waiting.delete(key);
  }
}

/** Each viewer makes a reply of its own from what it sees. Once those fill the memory, the rest wait for another load. */
async function show(fold: TaskFold | undefined, viewers: Viewer[]): Promise<void> {
  for (let viewer = viewers.shift(); viewer; viewer = viewers.shift()) {
    let weight = 0;
    try {
      const seen = fold && viewer.see(fold);
      if (fold && fold.bytes > 1024) weight = weightOf(seen);
      if (weight > SMALL_BYTES) await yieldBeforeBlocking();
      memory.reads.charge(weight).releaseSoon();
      viewer.resolve(seen);
    } catch (error) {
      viewer.reject(error);
    }
    if (viewers.length > 0 && fold && fold.bytes > SMALL_BYTES) await nextTurn();
    if (!memory.reads.hasRoom(weight)) return;
  }
}
