import type { Structure } from '../../wire/depth.js';

/** Roughly what V8 spends on an object or a list, on a property beside its name, and on any value. */
const CONTAINER = 48;
const PROPERTY = 24;
const VALUE = 16;

/** One such character makes a whole string take two bytes for each. V8 knows the answer for the others at once. */
const WIDE = /[\u0100-\uffff]/;

/** About the heap that a JSON value takes. Its text is no guide: `{}` takes twenty times its two bytes. */
export function weightOf(value: unknown): number {
  if (typeof value === 'string')
    return VALUE + value.length * (value.length > 256 && WIDE.test(value) ? 2 : 1);
  if (typeof value !== 'object' || value === null) return VALUE;
  if (ArrayBuffer.isView(value)) return value.byteLength;
  let weight = CONTAINER;
  if (Array.isArray(value)) for (const item of value) weight += weightOf(item);
  else for (const key in value) weight += PROPERTY + key.length + weightOf(value[key as keyof object]);
  return weight;
}

/** What JSON text of this structure will take, once parsed, beyond its length. */
export function weightOfStructure({ containers, values, properties }: Structure): number {
  return containers * CONTAINER + values * VALUE + properties * PROPERTY;
}

/** The parts of a loaded task that decide its weight. */
interface LoadedTask {
  bytes: number;
  history: unknown;
  data: unknown;
  request: unknown;
}

export function weightOfFold({ bytes, history, data, request }: LoadedTask): number {
  // Even the densest text of this length weighs too little to count.
  if (bytes < 1024) return bytes;
  // What callers sent can be dense. The rest is the app's own.
  return Math.max(bytes, weightOf([history, data, request]));
}

const requestWeights = new WeakMap<object, number>();

/** A run keeps the request that started it, which may hold much that its task does not. */
export function noteRequest(request: object, weight: number): void {
  requestWeights.set(request, weight);
}

export function weightOfRun(fold: LoadedTask, admission: unknown): number {
  const request = (admission as { request?: object } | undefined)?.request;
  return Math.max(weightOfFold(fold), (request && requestWeights.get(request)) ?? 0);
}
