import type { JsonObject, JsonValue } from '../../../wire/json.js';
import { Report, type Properties } from '../../values/index.js';
import type { Class, Condition, WireProperty } from '../metadata/index.js';
import type { Rule } from './rules.js';

/** All that a DTO class says, gathered once. The published schemas and the checks are both read from it. */
export interface Plan {
  cls: Class;
  create: () => Properties;
  fields: Field[];
  /** Properties of a new instance that a handler must not see: they break their validators, or nothing declares them. */
  placeholders: string[];
  /** Properties whose initialiser differs each time, each with its name in input if a caller may send it. */
  generated: { property: string; name: string | undefined; canBeStored: boolean }[];
  /** A setter may keep a declared property's value under any other name. */
  hasSetters: boolean;
  declared: AddedKeywords;
}

export interface Field extends Exemptions {
  property: string;
  slot: Slot;
  /** Undefined where the property does not cross in that direction. */
  input: WireProperty | undefined;
  output: WireProperty | undefined;
  /** A getter or a method: never set, but still checked. */
  computed: boolean;
  /** Whether `@Type` is there, so that a `@Transform` expects the converted value. */
  typed: boolean;
  declared: AddedKeywords;
  /** Swagger's description, examples and `deprecated`. */
  notes: JsonObject;
  /** Whether an initialiser gives it a valid value where input has none. */
  isInitialised: boolean;
  /** The property's initialiser, as JSON, if it is constant and valid. */
  initial: JsonValue | undefined;
}

/** Which values a property's `@IsOptional` and `@ValidateIf` excuse from its checks. */
export interface Exemptions {
  whenAbsent: boolean;
  whenNull: boolean;
  /** Conditions that can only be run, not understood. */
  conditions: Condition[];
  /** Conditions that were seen to ask only whether the value is there. They are still run. */
  presenceTests: Condition[];
}

/** What `@JsonSchema` or Swagger added. */
export interface AddedKeywords {
  keywords: JsonObject;
  /** Undefined where no keyword constrains. */
  check: ((json: unknown, report: Report) => void) | undefined;
}

export const NO_KEYWORDS: AddedKeywords = { keywords: {}, check: undefined };

/** The type and the constraints of one value: a property, or an item of one. */
export interface Slot {
  type: ValueType;
  rules: Rule[];
  required: boolean;
  nullable: boolean;
}

export type ValueType =
  | { kind: 'string' | 'integer' | 'number' | 'boolean' | 'date-time' | 'date' }
  /** Open values. `cls` is a `@Type` that has no validators. */
  | { kind: 'any' | 'object'; cls: Class | undefined }
  | { kind: 'array' | 'set' | 'map'; item: Slot }
  | { kind: 'dto'; plan: Plan }
  | Union;

export interface Union {
  kind: 'union';
  /** The discriminator's name. */
  key: string;
  /** Whether the handler sees the discriminator of a class that does not declare it. */
  keep: boolean;
  variants: Map<unknown, Plan>;
}

export const OPEN_SLOT: Slot = {
  type: { kind: 'any', cls: undefined },
  rules: [],
  required: false,
  nullable: true,
};

/** The slot of a whole DTO, or of a whole list. */
export function slotOf(type: ValueType): Slot {
  return { type, rules: [], required: true, nullable: false };
}

/** The discriminator's value for an object: by its class if it has one of the union's, else by what it says. */
export function tagOf({ key, variants }: Union, value: object): unknown {
  const said = (value as Properties)[key];
  const own = variants.get(said);
  for (let at: unknown = Object.getPrototypeOf(value); at; at = Object.getPrototypeOf(at)) {
    if (own?.cls.prototype === at) return said;
    for (const [tag, plan] of variants) if (plan.cls.prototype === at) return tag;
  }
  return said;
}

export function takesNull({ slot, whenNull, conditions }: Field): boolean {
  return slot.nullable || whenNull || conditions.length > 0;
}

export function mayBeAbsent({ slot, whenAbsent, conditions }: Field): boolean {
  return !slot.required || whenAbsent || conditions.length > 0;
}
