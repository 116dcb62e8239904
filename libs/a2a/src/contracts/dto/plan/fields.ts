import type { JsonObject } from '../../../wire/json.js';
import {
  documentedOf,
  exposedProperties,
  memberOf,
  NO_VALIDATION,
  propertyKeywords,
  typeHintOf,
  validationsOf,
  wirePropertyOf,
  type Class,
  type GroupOptions,
} from '../metadata/index.js';
import { compileKeywords } from './added-keywords.js';
import { exemptionsOf } from './exemptions.js';
import { OPEN_SLOT, type Field, type Plan } from './plan.js';
import { rulesOf } from './rules.js';
import { slotFor } from './slots.js';
import { swaggerKeywords, withPresence } from './swagger-fields.js';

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
    const evidence = {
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
    const checked = attempt(() => slotFor(evidence)) ?? OPEN_SLOT;
    const slot = declaring ? withPresence(checked, declaring, validation) : checked;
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
        declared: attempt(() => compileKeywords(keywords, `${cls.name}.${property}`)) ?? {
          keywords: {},
          check: undefined,
        },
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
