import { objectOf, type JsonObject } from '../../../wire/json.js';
import { SchemaError } from '../../contract.js';
import { ANNOTATIONS, compileJsonSchema } from '../../json-schema/index.js';
import {
  documentedOf,
  exposedProperties,
  inLists,
  memberOf,
  NO_VALIDATION,
  propertyKeywords,
  typeHintOf,
  validationsOf,
  wirePropertyOf,
  type Class,
  type Condition,
  type Documented,
  type GroupOptions,
  type Validation,
} from '../metadata/index.js';
import {
  NO_KEYWORDS,
  OPEN_SLOT,
  type Exemptions,
  type AddedKeywords,
  type Field,
  type Plan,
  type Slot,
} from './plan.js';
import { rulesOf, type Rule } from './rules.js';
import { slotFor } from './slots.js';

/** The options of a route's `ValidationPipe` that change what a class means. */
export interface RouteValidation extends GroupOptions {
  whitelist?: boolean;
  skipMissingProperties?: boolean;
  skipUndefinedProperties?: boolean;
  skipNullProperties?: boolean;
}

export interface Compilation {
  /** Undefined for a class that is a skill's own contract. */
  route: RouteValidation | undefined;
  planOf: (cls: Class) => Plan;
  /** Notes a `SchemaError` and goes on, so that all of them are reported together. */
  attempt: <T>(work: () => T) => T | undefined;
}

/** The properties that a class's decorators declare. */
export function fieldsOf(cls: Class, { route, planOf, attempt }: Compilation): Field[] {
  const validated = validationsOf(cls, route);
  const described = propertyKeywords(cls);
  const documented = documentedOf(cls);
  const exposed = exposedProperties(cls, 'output');
  const swaggerDeclares = route !== undefined || validated.size === 0;
  // Without a whitelist, a route also takes the properties that its pipe does not check.
  const unchecked = route ? [...validationsOf(cls).keys(), ...exposedProperties(cls, 'input')] : [];

  const takesInput = (property: string): boolean => {
    if (validated.has(property)) return true;
    if (route?.whitelist) return false;
    // Describing a property that only goes out must not let callers set it.
    const isDescribed = described.has(property) && !exposed.includes(property);
    return isDescribed || (swaggerDeclares && documented.has(property)) || unchecked.includes(property);
  };

  const fieldOf = (property: string): Field[] => {
    const member = memberOf(cls.prototype as object, property);
    const computed = member !== undefined && !member.set;
    const inward = !computed && takesInput(property) ? wirePropertyOf(cls, property, 'input') : undefined;
    const outward = wirePropertyOf(cls, property, 'output');
    if (!inward && !outward && !computed) return [];

    const validation = validated.get(property) ?? NO_VALIDATION;
    const rules = rulesOf(validation.constraints, cls.name);
    const hint = typeHintOf(cls, property);
    const own = described.get(property) ?? {};
    const swagger = documented.get(property);
    const declaring = swaggerDeclares ? swagger : undefined;
    const facts = {
      cls,
      property,
      validation,
      rules,
      hint,
      keywords: own,
      swagger,
      swaggerDeclares,
      planOf,
    };
    const checked = attempt(() => slotFor(facts)) ?? OPEN_SLOT;
    const slot = declaring ? withSwaggerPresence(checked, declaring, validation) : checked;
    const keywords: JsonObject = { ...(declaring && swaggerKeywords(declaring, slot, rules)), ...own };
    const exemptions = exemptionsOf(property, validation.conditions);
    // A route that demands a property has to be sent it, whatever its documentation says.
    const isDemanded = checked.required && validated.has(property) && !exemptions.whenAbsent;
    return [
      {
        property,
        slot,
        input: declaring?.readOnly && !isDemanded ? undefined : inward,
        output: declaring?.writeOnly || (computed && !outward?.exposed) ? undefined : outward,
        computed,
        typed: hint !== undefined,
        declared: attempt(() => compileKeywords(keywords, `${cls.name}.${property}`)) ?? NO_KEYWORDS,
        notes: swagger?.notes ?? {},
        isInitialised: false,
        initial: undefined,
        ...exemptions,
        whenAbsent:
          exemptions.whenAbsent || Boolean(route?.skipMissingProperties || route?.skipUndefinedProperties),
        whenNull: exemptions.whenNull || Boolean(route?.skipMissingProperties || route?.skipNullProperties),
      },
    ];
  };

  const fromSwagger = swaggerDeclares ? documented.keys() : [];
  return [
    ...new Set([...validated.keys(), ...described.keys(), ...fromSwagger, ...exposed, ...unchecked]),
  ].flatMap(fieldOf);
}

const SAMPLES: unknown[] = ['', 'a', 0, 1, -1, 0.5, true, false, [], [1], {}, { a: 1 }];

/**
 * `@IsOptional` and `PartialType` write conditions that only ask whether their own property is there, as apps
 * do. Such a condition is known by trying it: it reads nothing else, and holds for every value but an empty one.
 */
function exemptionsOf(property: string, all: Condition[]): Exemptions {
  const exemptions: Exemptions = { whenAbsent: false, whenNull: false, conditions: [], presenceTests: [] };
  for (const condition of all) {
    const [absent, nulled, ...others] = [undefined, null, ...SAMPLES, ...literalsIn(condition)].map((value) =>
      tryCondition(condition, property, value),
    );
    const isUnderstood = absent !== undefined && nulled !== undefined && others.every(Boolean);
    if (isUnderstood && !(absent && nulled)) {
      exemptions.presenceTests.push(condition);
      exemptions.whenAbsent ||= !absent;
      exemptions.whenNull ||= !nulled;
    } else exemptions.conditions.push(condition);
  }
  return exemptions;
}

/** More values worth trying, for an app's `value !== undefined && value !== 'all'`. */
function literalsIn(condition: Condition): unknown[] {
  const found = String(condition).matchAll(/(['"`])(.*?)\1|-?\b\d+(?:\.\d+)?/g);
  return Array.from(found, ([number, , text]) => text ?? Number(number));
}

/** Undefined if the condition looks beyond its own property, or gives no plain answer. */
function tryCondition(condition: Condition, property: string, value: unknown): boolean | undefined {
  let looksFurther = false;
  // Every way of looking at an object asks the proxy's handler for a trap.
  const trapFor = (_: object, trap: keyof typeof Reflect) => (target: object, key: unknown) => {
    looksFurther ||= trap !== 'get' || key !== property;
    return (Reflect[trap] as (target: object, key: unknown) => unknown)(target, key);
  };
  const owner = new Proxy({ [property]: value }, new Proxy({}, { get: trapFor }));
  try {
    const answer = condition(owner, value);
    if (answer instanceof Promise) answer.catch(() => undefined);
    return typeof answer === 'boolean' && !looksFurther ? answer : undefined;
  } catch {
    return undefined;
  }
}

/** Swagger says whether a value must be there only where no validator does. */
function withSwaggerPresence(slot: Slot, swagger: Documented, validation: Validation): Slot {
  if (validation.nested || slot.rules.some((rule) => rule.builtIn) || (slot.required && validation.each))
    return slot;
  const isUntyped = slot.type.kind === 'any' && swagger.leaf.type === undefined;
  return {
    ...slot,
    required: swagger.required,
    nullable: swagger.nullable || isUntyped,
  };
}

/** Swagger's type and constraints for a property, less those on which its validators have their say. */
function swaggerKeywords(swagger: Documented, slot: Slot, rules: Rule[]): JsonObject {
  let depth = 0;
  let leafType = slot.type;
  for (; 'item' in leafType; leafType = leafType.item.type) depth++;
  if (depth !== swagger.depth || slot.type.kind === 'map') return {};

  const builtIns = rules.flatMap(({ builtIn }) => builtIn ?? []);
  const settled = new Set(builtIns.flatMap(({ keywords }) => Object.keys(keywords ?? {})));
  // The plugin guesses these from validators that JSON Schema cannot state, such as a pattern with a flag.
  if (builtIns.some(({ keywords }) => !keywords)) settled.add('format').add('pattern');
  if (builtIns.length > 0 && leafType.kind !== 'any') settled.add('type');
  const unsettled = (schema: JsonObject): JsonObject =>
    Object.fromEntries(Object.entries(schema).filter(([keyword]) => !settled.has(keyword)));

  const leaf = leafType.kind === 'dto' || leafType.kind === 'union' ? {} : unsettled(swagger.leaf);
  const { type, ...rest } = inLists({ depth, list: unsettled(swagger.list) }, leaf);
  return type === undefined || (depth > 0 && builtIns.length > 0) ? rest : { type, ...rest };
}

/** Throws `SchemaError` for keywords that cannot be enforced. `fields` are those of the class that has them. */
export function compileKeywords(keywords: JsonObject, where: string, fields: Field[] = []): AddedKeywords {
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
