import { jsonCopy, listOf, type JsonObject, type JsonValue } from '../../wire/json.js';
import type { Direction } from '../contract.js';
import { ADVISORY, both, DIALECT, orNull, typeOfValues, withSentence } from '../json-schema/index.js';
import type { WireProperty } from './metadata/index.js';
import {
  mayBeAbsent,
  takesNull,
  type Field,
  type Plan,
  type Rule,
  type Slot,
  type ValueType,
} from './plan/index.js';

/** The self-contained JSON Schema of a DTO, or of a list of them. */
export function publish(plan: Plan, isList: boolean, direction: Direction): JsonObject {
  const publisher = new Publisher(direction, isList ? undefined : plan);
  const body = isList
    ? { title: `List of ${titleOf(plan)}`, type: 'array', items: publisher.reference(plan) }
    : publisher.object(plan);
  const $defs = Object.fromEntries(publisher.definitions.map(({ name, schema }) => [name, schema]));
  const schema = { $schema: DIALECT, ...body, ...(publisher.definitions.length > 0 ? { $defs } : {}) };
  // The copy shares nothing with the decorators' arguments.
  return jsonCopy(schema);
}

function titleOf({ cls, declared }: Plan): string {
  return typeof declared.keywords.title === 'string' ? declared.keywords.title : cls.name || 'Object';
}

/** A discriminator's name and value. */
type Tag = [key: string, value: JsonValue];

class Publisher {
  readonly definitions: { plan: Plan; tag: Tag | undefined; name: string; schema: JsonObject }[] = [];

  constructor(
    private readonly direction: Direction,
    private readonly root: Plan | undefined,
  ) {}

  reference(plan: Plan, tag?: Tag): JsonObject {
    if (plan === this.root && !tag) return { $ref: '#' };
    let definition = this.definitions.find(
      (known) => known.plan === plan && known.tag?.[0] === tag?.[0] && known.tag?.[1] === tag?.[1],
    );
    if (!definition) {
      const stem = plan.cls.name.replace(/\W/g, '_') || 'Object';
      let name = stem;
      for (let n = 2; this.definitions.some((known) => known.name === name); n++) name = `${stem}${n}`;
      this.definitions.push((definition = { plan, tag, name, schema: {} }));
      definition.schema = this.object(plan, tag);
    }
    return { $ref: `#/$defs/${definition.name}` };
  }

  object(plan: Plan, tag?: Tag): JsonObject {
    const properties: JsonObject = tag ? { [tag[0]]: { type: typeOfValues([tag[1]]), const: tag[1] } } : {};
    const required = tag ? [tag[0]] : [];
    for (const field of plan.fields) {
      const onWire = field[this.direction];
      if (!onWire || onWire.name === tag?.[0]) continue;
      properties[onWire.name] = this.field(field, onWire);
      if (this.isRequired(field, onWire)) required.push(onWire.name);
    }
    const schema = {
      title: titleOf(plan),
      type: 'object',
      properties,
      ...(required.length > 0 ? { required } : {}),
    };
    return both(schema, plan.declared.keywords);
  }

  private isRequired(field: Field, { transform, exposed }: WireProperty): boolean {
    if (mayBeAbsent(field)) return false;
    const { keywords } = field.declared;
    if (this.direction === 'output') return !transform || keywords.type !== undefined;
    return !field.isInitialised && keywords.default === undefined && !(transform && exposed);
  }

  private field(field: Field, { transform }: WireProperty): JsonObject {
    const { keywords } = field.declared;
    const isInput = this.direction === 'input';
    // The validators speak of the handler's side of a `@Transform`. On the way in they are still the best
    // guide to what to send, but they say nothing of what comes out.
    const derives = !transform || (isInput && keywords.type === undefined);
    let schema = both(withNotes(derives ? this.demands(field.slot) : {}, field.notes), keywords);
    if (takesNull(field)) schema = orNull(schema);
    else if (derives) schema = withoutNull(schema);
    if (isInput && field.initial !== undefined) schema.default = field.initial;
    if (!isInput && field.notes.writeOnly) delete schema.writeOnly;
    if (derives && (transform || field.conditions.length > 0)) schema.$comment = ADVISORY;
    return schema;
  }

  /** What a value other than `null` must be. */
  private demands({ type, rules }: Slot): JsonObject {
    let schema = this.type(type);
    const isStated = ({ builtIn }: Rule): boolean =>
      builtIn?.keywords !== undefined && !(builtIn.exceedsFormat && this.direction === 'output');
    for (const rule of rules.filter(isStated)) schema = both(schema, keywordsOf(rule, type));
    const sentences = rules.filter((rule) => rule.builtIn && !isStated(rule)).map(sentenceFor);
    if (sentences.length > 0) schema.description = sentences.join(' ');
    if (schema.enum !== undefined) schema = { type: typeOfValues(listOf(schema.enum)), ...schema };
    return schema;
  }

  private type(type: ValueType): JsonObject {
    switch (type.kind) {
      case 'any':
        return {};
      case 'date-time':
      case 'date':
        return { type: 'string', format: type.kind };
      case 'array':
      case 'set':
      case 'map': {
        const item = (type.item.nullable ? orNull : withoutNull)(this.demands(type.item));
        return type.kind === 'map'
          ? { type: 'object', additionalProperties: item }
          : { type: 'array', items: item };
      }
      case 'dto':
        return this.reference(type.plan);
      case 'union':
        return {
          oneOf: [...type.variants].map(([tag, plan]) => this.reference(plan, [type.key, tag as JsonValue])),
        };
      default:
        return { type: type.kind };
    }
  }
}

/** A rule's keywords, where they mean for this type what the rule does. */
function keywordsOf({ name, builtIn }: Rule, type: ValueType): JsonObject {
  const keywords = builtIn?.keywords ?? {};
  switch (name) {
    case 'isNotEmpty':
      return type.kind === 'string' ? keywords : type.kind === 'any' ? { not: { const: '' } } : {};
    case 'arrayUnique':
      // class-validator compares objects by identity, or by a function that it does not disclose.
      return 'item' in type && isScalar(type.item) ? keywords : {};
    case 'isNotEmptyObject':
      // A DTO is judged after defaults are added and undeclared properties dropped.
      return type.kind === 'object' && !type.cls ? keywords : {};
    default:
      return keywords;
  }
}

function isScalar({ type, rules }: Slot): boolean {
  return (
    ['string', 'integer', 'number', 'boolean'].includes(type.kind) ||
    rules.some((rule) => rule.builtIn?.keywords?.enum)
  );
}

/** A built-in constraint that has no keyword is told in words. */
function sentenceFor(rule: Rule): string {
  const message = rule.standardMessage('', {});
  return `${message.charAt(0).toUpperCase()}${message.slice(1)}.`;
}

/** Swagger's description comes before the sentences about the rules, and does not replace them. */
function withNotes(schema: JsonObject, notes: JsonObject): JsonObject {
  const rules = schema.description;
  const description: JsonObject =
    typeof rules === 'string' ? { description: withSentence(notes.description, rules) } : {};
  return { ...schema, ...notes, ...description };
}

function withoutNull(schema: JsonObject): JsonObject {
  const isTyped = ['type', '$ref', 'oneOf'].some((keyword) => keyword in schema);
  return isTyped ? schema : both(schema, { not: { type: 'null' } });
}
