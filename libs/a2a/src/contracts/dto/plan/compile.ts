import { jsonCopy, type JsonValue } from '../../../wire/json.js';
import { refuseAll, SchemaError } from '../../contract.js';
import {
  canBeStored,
  isPlain,
  isWritableDate,
  Report,
  samplesOf,
  varies,
  type Properties,
} from '../../values/index.js';
import {
  apiSchemaOf,
  checkLibraries,
  classKeywords,
  isDtoClass,
  memberOf,
  wirePropertyOf,
  type Class,
} from '../metadata/index.js';
import { checkValue } from './check.js';
import { compileKeywords, fieldsOf, type RouteValidation } from './fields.js';
import { NO_KEYWORDS, OPEN_SLOT, tagOf, type Field, type Plan, type Slot } from './plan.js';

const plans = new WeakMap<Class, Plan>();

/** The plan of a class and of every class that it reaches. None is kept unless all are sound. */
export function planFor(root: Class): Plan {
  if (!plans.has(root)) {
    const { made, mistakes } = compile(root, undefined);
    refuseAll(mistakes);
    for (const [cls, plan] of made) plans.set(cls, plan);
  }
  return plans.get(root)!;
}

/** The plan of a class on a route. The route works, so a property that cannot be understood is left open. */
export function planOnRoute(root: Class, validation: RouteValidation): Plan {
  return compile(root, validation).made.get(root)!;
}

function compile(
  root: Class,
  route: RouteValidation | undefined,
): { made: Map<Class, Plan>; mistakes: string[] } {
  checkLibraries();
  const made = new Map<Class, Plan>();
  const mistakes: string[] = [];

  const attempt = <T>(work: () => T): T | undefined => {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof SchemaError)) throw error;
      mistakes.push(error.message);
      return undefined;
    }
  };

  const planOf = (cls: Class): Plan => {
    const existing = made.get(cls) ?? (route ? undefined : plans.get(cls));
    if (existing) return existing;
    // It is entered before its fields are known, since a class may hold itself.
    const plan: Plan = {
      cls,
      create: creatorOf(cls),
      fields: [],
      placeholders: [],
      generated: [],
      hasSetters: false,
      declared: NO_KEYWORDS,
    };
    made.set(cls, plan);
    // A pipe strips a nested object only where it validates it.
    const whitelist = route?.whitelist && (cls === root || isDtoClass(cls));
    plan.fields = fieldsOf(cls, { route: route && { ...route, whitelist }, planOf, attempt });
    const keywords = { ...apiSchemaOf(cls).notes, ...classKeywords(cls) };
    plan.declared = attempt(() => compileKeywords(keywords, cls.name, plan.fields)) ?? NO_KEYWORDS;
    plan.hasSetters = plan.fields.some(
      ({ property }) => memberOf(cls.prototype as object, property)?.set !== undefined,
    );
    return plan;
  };

  planOf(root);
  made.forEach(classifyInitialisers);
  return { made, mistakes };
}

/** A constructor that needs its arguments is left out. */
function creatorOf(cls: Class): () => Properties {
  try {
    new cls();
    return () => new cls() as Properties;
  } catch {
    return () => Object.create(cls.prototype as object) as Properties;
  }
}

/** Sorts a class's initialisers into constants, which are published, generated values, and mere placeholders. */
function classifyInitialisers(plan: Plan): void {
  const first = plan.create();
  const instances = Object.values(first).some((value) => value !== undefined) ? samplesOf(plan.create) : [];
  for (const [property, value] of Object.entries(first)) {
    const field = plan.fields.find((each) => each.property === property);
    const samples = instances.map((instance) => instance[property]);
    if (field && value !== undefined && !isValid(field, first)) {
      if (field.input) plan.placeholders.push(property);
    } else if (varies(samples)) {
      plan.generated.push({ property, name: field?.input?.name, canBeStored: canBeStored(samples) });
      if (field) field.isInitialised = true;
    } else if (!field) {
      // A setter may keep its value under any name, and `@Exclude` says that a property is the handler's own.
      const isOwn =
        typeof value === 'function' || (value !== undefined && !wirePropertyOf(plan.cls, property, 'input'));
      if (!plan.hasSetters && !isOwn) plan.placeholders.push(property);
    } else if (value !== undefined && !field.computed && field.declared.keywords.default === undefined) {
      field.isInitialised = true;
      field.initial = jsonOf(field.slot, value);
    }
  }
}

function isValid({ property, slot, whenNull }: Field, instance: Properties): boolean {
  const report = new Report();
  if (instance[property] !== null || !whenNull)
    checkValue(slot, instance[property], instance, report, 'built-in');
  return report.problems.length === 0;
}

/** Undefined for a value that has no JSON form, such as `Infinity`. */
function jsonOf(slot: Slot, value: unknown): JsonValue | undefined {
  try {
    return jsonCopy(asInput(slot, value)) as JsonValue;
  } catch {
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
