import type { JsonObject } from '../../../wire/json.js';
import { ANNOTATIONS, compileJsonSchema, objectOf } from '../../json-schema/index.js';
import { SchemaError } from '../../schema-error.js';
import type { Properties } from '../../values/index.js';
import {
  classKeywords,
  decorationsOf,
  exemptionsOf,
  exposedProperties,
  propertyKeywords,
  typeHintOf,
  wirePropertyOf,
  type Class,
  type Decoration,
} from '../metadata/index.js';
import { settleDefaults } from './defaults.js';
import type { AddedKeywords, Field, Plan } from './plan.js';
import { rulesOf } from './rules.js';
import { slotFor } from './slots.js';

const plans = new WeakMap<Class, Plan>();

/** The plan of a class and of every class that it reaches. None is kept unless all are sound. */
export function planFor(root: Class): Plan {
  const known = plans.get(root);
  if (known) return known;

  const started = new Map<Class, Plan>();
  const finished: Plan[] = [];
  const planOf = (cls: Class): Plan => {
    const existing = plans.get(cls) ?? started.get(cls);
    if (existing) return existing;
    const declared = { keywords: classKeywords(cls), check: undefined };
    const plan: Plan = {
      cls,
      create: creatorOf(cls),
      fields: [],
      unpublishedInitials: [],
      hasSetters: false,
      declared,
    };
    started.set(cls, plan);
    plan.fields = fieldsOf(cls, planOf);
    plan.declared = declare(declared.keywords, cls.name, plan.fields);
    plan.hasSetters = plan.fields.some(
      ({ property }) => memberOf(cls.prototype as object, property)?.set !== undefined,
    );
    finished.push(plan);
    return plan;
  };
  const plan = planOf(root);
  finished.forEach(settleDefaults);
  for (const each of finished) plans.set(each.cls, each);
  return plan;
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

function fieldsOf(cls: Class, planOf: (cls: Class) => Plan): Field[] {
  const validated = decorationsOf(cls);
  const described = propertyKeywords(cls);
  const properties = new Set([...validated.keys(), ...described.keys(), ...exposedProperties(cls, 'output')]);

  const fieldOf = (property: string, decorations: Decoration[], keywords: JsonObject): Field[] => {
    const where = `${cls.name}.${property}`;
    const member = memberOf(cls.prototype as object, property);
    const computed = member !== undefined && !member.set;
    const isWritable =
      !computed && (decorations.length > 0 || (described.has(property) && !isExposedOnly(property)));
    const input = isWritable ? wirePropertyOf(cls, property, 'input') : undefined;
    const outward = wirePropertyOf(cls, property, 'output');
    const output = computed && !outward?.exposed ? undefined : outward;
    if (!input && !output && !computed) return [];

    const hint = typeHintOf(cls, property);
    const designType: unknown = Reflect.getMetadata('design:type', cls.prototype as object, property);
    const rules = rulesOf(decorations, cls.name);
    const slot = slotFor({ where, decorations, rules, designType, hint, keywords, planOf });
    const declared = declare(keywords, where);
    const typed = hint !== undefined;
    return [
      {
        property,
        slot,
        input,
        output,
        computed,
        typed,
        declared,
        initial: undefined,
        ...exemptionsOf(property, decorations),
      },
    ];
  };
  // Describing a property that only goes out must not let callers set it.
  const isExposedOnly = (property: string): boolean => exposedProperties(cls, 'output').includes(property);

  return [...properties].flatMap((name) =>
    fieldOf(name, validated.get(name) ?? [], described.get(name) ?? {}),
  );
}

function memberOf(prototype: object | null, property: string): PropertyDescriptor | undefined {
  if (!prototype || Object.getPrototypeOf(prototype) === null) return undefined;
  return (
    Object.getOwnPropertyDescriptor(prototype, property) ??
    memberOf(Object.getPrototypeOf(prototype) as object | null, property)
  );
}

function declare(keywords: JsonObject, where: string, fields: Field[] = []): AddedKeywords {
  if (Object.keys(keywords).every((keyword) => ANNOTATIONS.has(keyword)))
    return { keywords, check: undefined };
  if (JSON.stringify(keywords).includes('"$ref":"')) {
    throw new SchemaError(
      `${where}: @JsonSchema cannot hold a $ref. Write the schema out, or use a nested DTO.`,
    );
  }
  // `additionalProperties` means those beyond the class's own.
  const names = fields.flatMap(({ input, output }) =>
    [input, output].flatMap((onWire) => onWire?.name ?? []),
  );
  const properties = {
    ...Object.fromEntries(names.map((name) => [name, true])),
    ...objectOf(keywords.properties),
  };
  try {
    return { keywords, check: compileJsonSchema({ ...keywords, properties }, { formats: true }) };
  } catch (error) {
    throw new SchemaError(`${where}, in @JsonSchema: ${(error as Error).message}`, { cause: error });
  }
}
