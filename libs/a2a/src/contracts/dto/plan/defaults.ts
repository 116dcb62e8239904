import type { JsonValue } from '../../../wire/json.js';
import { isPlain, isWritableDate, Report, type Properties } from '../../values/index.js';
import { checkValue } from './check.js';
import { OPEN_SLOT, tagOf, type Field, type Plan, type Slot } from './plan.js';

/** Moves every unit of the clock, from the year to the millisecond. */
const ANOTHER_TIME_MS = 400 * 86_400_000 + 3_661_001;

/** Enough that even a coin toss shows. */
const SAMPLES = 24;

/** Finds the initialisers that can be published as defaults. The rest never reach a handler. */
export function settleDefaults(plan: Plan): void {
  const first = plan.create();
  const hasInitialisers = Object.values(first).some((value) => value !== undefined);
  const others = hasInitialisers
    ? [...Array.from({ length: SAMPLES }, plan.create), atAnotherTime(plan.create)]
    : [];
  for (const field of plan.fields) {
    if (!field.computed && field.declared.keywords.default === undefined)
      field.initial = constantOf(field, first, others);
  }
  plan.unpublishedInitials = Object.keys(first).filter((property) => {
    const field = plan.fields.find((candidate) => candidate.property === property);
    if (!field) return !plan.hasSetters;
    return field.input !== undefined && field.initial === undefined && first[property] !== undefined;
  });
}

function constantOf(
  { property, slot, whenNull }: Field,
  first: Properties,
  others: Properties[],
): JsonValue | undefined {
  const value = first[property];
  if (value === undefined) return undefined;
  const report = new Report();
  if (value !== null || !whenNull) checkValue(slot, value, first, report, 'built-in');
  if (report.problems.length > 0) return undefined;
  try {
    const [text, ...rest] = [first, ...others].map((sample) =>
      JSON.stringify(asInput(slot, sample[property])),
    );
    return text !== undefined && rest.every((other) => other === text)
      ? (JSON.parse(text) as JsonValue)
      : undefined;
  } catch {
    // It has no JSON form.
    return undefined;
  }
}

/** What a caller would send to get this value. */
function asInput({ type }: Slot, value: unknown): unknown {
  if (typeof value === 'number' && !Number.isFinite(value)) throw new RangeError('Not JSON.');
  if (typeof value !== 'object' || value === null) return value;
  if (isWritableDate(value)) return type.kind === 'date' ? value.toISOString().slice(0, 10) : value;
  const item = 'item' in type ? type.item : OPEN_SLOT;
  if (Array.isArray(value) || value instanceof Set) return Array.from(value, (each) => asInput(item, each));
  if (type.kind !== 'dto' && type.kind !== 'union') {
    if (!(value instanceof Map) && !isPlain(value)) return value;
    const entries: [unknown, unknown][] = value instanceof Map ? [...value] : Object.entries(value);
    return Object.fromEntries(entries.map(([key, each]) => [key, asInput(item, each)]));
  }
  const tag = type.kind === 'union' ? { [type.key]: tagOf(type, value) } : {};
  const plan = type.kind === 'dto' ? type.plan : type.variants.get(tag[type.key]);
  const entries = plan?.fields.flatMap(({ input, slot, property }) =>
    input ? [[input.name, asInput(slot, (value as Properties)[property])]] : [],
  );
  return { ...Object.fromEntries(entries ?? []), ...tag };
}

/**
 * Two instances made in one instant agree on `new Date()`, and those of one year on `getFullYear()`.
 * `create` is synchronous, so no other code can see the shifted clock.
 */
function atAnotherTime(create: () => Properties): Properties {
  const real = Date;
  const now = (): number => real.now() + ANOTHER_TIME_MS;
  const shifted = new Proxy(real, {
    construct: (target, args: unknown[]) =>
      Reflect.construct(target, args.length > 0 ? args : [now()]) as Date,
    get: (target, key): unknown => (key === 'now' ? now : Reflect.get(target, key)),
  });
  Reflect.set(globalThis, 'Date', shifted);
  try {
    return create();
  } finally {
    Reflect.set(globalThis, 'Date', real);
  }
}
