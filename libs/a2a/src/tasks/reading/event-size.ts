import { MIB } from '../../wire/limits.js';
import type { Message, Part, Task, TaskArtifactUpdate, TaskEvent } from '../../wire/types.js';

/** The official client refuses an event above 4 MiB. This leaves room for the envelope and for 0.3's longer form. */
export const EVENT_BYTES = 3 * MIB;
/** Even as six-byte escapes, this much text fits an event. */
const TEXT_SLICE = 400_000;

/** The task without the bytes of the files in its history, which the caller has. */
export function withoutFileBytes(task: Task): Task {
  const strip = (part: Part): Part => (part.raw ? { ...part, raw: '' } : part);
  const history = task.history?.map((message) => ({ ...message, parts: message.parts.map(strip) }));
  return history ? { ...task, history } : task;
}

/** As much of a task as fits one event: its status, then its artifacts in order, then its latest history. */
export function fitSnapshot(task: Task): { task: Task; leftOut: Set<string> } {
  let room = EVENT_BYTES;
  const fits = (value: unknown): boolean => (room -= sizeOf(value)) >= 0;
  const status = fits(task.status) ? task.status : { ...task.status, message: undefined };
  const all = task.artifacts ?? [];
  const artifacts = all.filter((artifact) => room >= 0 && fits(artifact));
  room = EVENT_BYTES - sizeOf([status, artifacts]);
  const history: Message[] | undefined = task.history?.toReversed().filter(fits).reverse();
  const leftOut = new Set(all.slice(artifacts.length).map(({ artifactId }) => artifactId));
  return { task: { ...task, status, artifacts, history }, leftOut };
}

/** The event as several that each fit. Only text can be cut, so one larger data or file part stays whole. */
export function splitEvent(event: TaskEvent): TaskEvent[] {
  if (sizeOf(event) <= EVENT_BYTES) return [event];
  if (event.artifactUpdate) return splitArtifact(event.artifactUpdate);
  const { statusUpdate } = event;
  if (!statusUpdate?.status.message) return [event];
  const parts = [{ text: 'This status is too large for a stream. Get the task to read it.' }];
  const status = { ...statusUpdate.status, message: { ...statusUpdate.status.message, parts } };
  return [{ statusUpdate: { ...statusUpdate, status } }];
}

function splitArtifact(update: TaskArtifactUpdate): TaskEvent[] {
  const pieces = update.artifact.parts.flatMap(sliceText);
  return pieces.map((part, index) => ({
    artifactUpdate: {
      ...update,
      artifact: { ...update.artifact, parts: [part] },
      append: update.append || index > 0,
      lastChunk: update.lastChunk && index === pieces.length - 1,
    },
  }));
}

function sliceText(part: Part): Part[] {
  const { text } = part;
  if (!text) return [part];
  const slices: Part[] = [];
  for (let start = 0; start < text.length;) {
    let end = start + TEXT_SLICE;
    if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end += 1;
    slices.push({ ...part, text: text.slice(start, end) });
    start = end;
  }
  return slices;
}

function sizeOf(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}
