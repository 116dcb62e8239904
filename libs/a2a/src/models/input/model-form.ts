import { isJsonObject, objectOf, parsedIfJson, type JsonObject, type JsonValue } from '../../wire/json.js';
import { SchemaSimplifier, type PlainSchema } from '../../contracts/index.js';
import { withSafeNames } from './safe-names.js';

/**
 * A JSON Schema as a form that OpenAI, Anthropic and Gemini all accept: closed objects, lists, strings,
 * numbers and booleans. A constraint becomes a note in the description. A value that has no such shape (a map,
 * a tuple, a union of kinds, a type within itself) is asked for as JSON in a string. The form checks nothing:
 * what is read from it still has to pass the real schema.
 */
export interface ModelForm {
  /** Always of an object. Data that is none is its field `value`. */
  schema: JsonObject & { properties: JsonObject };
  /** The data is an object, whose fields are the form's own. */
  isBare: boolean;
  /** The filled-in form with the data's own names and values, and without the fields that say nothing. */
  read(filled: JsonValue): JsonValue;
  /** The data in what `read` gave. */
  dataIn(read: JsonValue): JsonValue | undefined;
}

export interface FormOptions {
  /** No field is required, so that a model need not make up what it was not told. */
  partial?: boolean;
  /** How many fields may be optional. Further ones are required, and take `null`. Default: all. */
  maxOptional?: number;
  /** How many values may take `null`. Further ones are asked for as a list of one or none. Default: all. */
  maxUnions?: number;
  /**
   * Reading keeps what the real schema might take although the form does not offer it: a field that the form lacks,
   * and `null` for an optional field that allows it.
   */
  keepsUnoffered?: boolean;
  /** The schema may allow `null` only because a field is optional, as `@IsOptional()` has it. Where that has a default, `null` asks for it. */
  mayImplyNull?: boolean;
}

interface FormField {
  schema: JsonObject;
  read: (value: JsonValue) => JsonValue;
}

/** OpenAI's limit is ten levels. */
const MAX_DEPTH = 8;
const NOTED = (
  'enum format pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength ' +
  'minItems maxItems uniqueItems default examples deprecated'
).split(' ');

export function modelForm(root: JsonObject, options: FormOptions = {}): ModelForm {
  const builder = new FormBuilder(root, options);
  const plain = builder.schemas.simplify(root, ['#']);
  const isBare = hasFields(plain.schema) || isEmptyObject(plain.schema);
  const wrapper = { properties: { value: root }, required: ['value'] };
  const { schema, read } = builder.object(isBare ? plain : { ...plain, schema: wrapper, followed: ['#'] }, 0);
  return {
    schema: schema as ModelForm['schema'],
    isBare,
    read,
    dataIn: (filled) => (isBare ? filled : isJsonObject(filled) ? filled.value : undefined),
  };
}

function hasFields({
  type,
  properties,
  additionalProperties: others,
  patternProperties,
}: JsonObject): boolean {
  const isMap = patternProperties !== undefined || (isJsonObject(others) && Object.keys(others).length > 0);
  return type === 'object' && isJsonObject(properties) && Object.keys(properties).length > 0 && !isMap;
}

function isEmptyObject({ type, properties, additionalProperties: others }: JsonObject): boolean {
  return type === 'object' && (others === false || (others === undefined && properties !== undefined));
}

function described(schema: JsonObject, ...lines: (JsonValue | undefined)[]): JsonObject {
  const description = lines
    .filter((line): line is string => typeof line === 'string' && line !== '')
    .join('\n');
  return description ? { ...schema, description } : schema;
}

/** The list stands under a key of its own, so it is read rightly without knowing which limits the form had. */
const ONE_OR_NONE = 'the_value_or_empty_for_null';

function unlisted(value: JsonValue): JsonValue {
  const list = isJsonObject(value) ? value[ONE_OR_NONE] : undefined;
  return Array.isArray(list) && list.length <= 1 ? (list[0] ?? null) : value;
}

class FormBuilder {
  readonly schemas: SchemaSimplifier;
  private optionals = 0;
  private unions = 0;

  constructor(
    private readonly root: JsonObject,
    private readonly options: FormOptions,
  ) {
    this.schemas = new SchemaSimplifier(root);
  }

  object({ schema, followed }: PlainSchema, depth: number): FormField {
    const { partial, maxOptional = Infinity, keepsUnoffered, mayImplyNull } = this.options;
    const declared = Object.entries(objectOf(schema.properties));
    const fields = withSafeNames(declared, 'field', ([key]) => key).map(([name, [key, property]]) => {
      const plain = this.schemas.simplify(property, followed);
      const field = this.field(plain, depth + 1);
      const isNeeded = Array.isArray(schema.required) && schema.required.includes(key);
      const isOptional = partial || (!isNeeded && this.optionals++ < maxOptional);
      const { default: fallback = null, description } = plain.schema;
      // A description that speaks of `null` has told the model what it means.
      const isNullMeant =
        (!partial && isOptional && typeof description === 'string' && /\bnull\b/i.test(description)) ||
        (keepsUnoffered === true && !(mayImplyNull && fallback !== null));
      const keepsNull = plain.isNullable && (isNeeded || isNullMeant);
      const takesNull = isNeeded ? keepsNull : !isOptional;
      const noted = keepsNull
        ? described(field.schema, field.schema.description, 'nullable: true')
        : field.schema;
      return { name, key, field, isOptional, keepsNull, form: takesNull ? this.orNull(field.schema) : noted };
    });
    const known = new Set(fields.flatMap(({ name, key }) => [name, key]));

    return {
      schema: {
        type: 'object',
        properties: Object.fromEntries(fields.map(({ name, form }) => [name, form])),
        required: fields.filter(({ isOptional }) => !isOptional).map(({ name }) => name),
        additionalProperties: false,
      },
      read(sent) {
        const filled = parsedIfJson(sent);
        if (!isJsonObject(filled)) return filled;
        const entries = fields.flatMap(({ name, key, field, keepsNull }) => {
          const givenAs = [name, key].find((each) => Object.hasOwn(filled, each));
          const given = givenAs === undefined ? undefined : unlisted(filled[givenAs]!);
          if (given === undefined || given === null) return given === null && keepsNull ? [[key, null]] : [];
          const value = field.read(given);
          // An object with nothing but `null` in it was left out as a whole.
          const saysNothing = partial && field.schema.type === 'object' && JSON.stringify(value) === '{}';
          return saysNothing ? [] : [[key, value]];
        });
        const others = keepsUnoffered ? Object.entries(filled).filter(([key]) => !known.has(key)) : [];
        return Object.fromEntries([...entries, ...others]) as JsonObject;
      },
    };
  }

  private orNull(schema: JsonObject): JsonObject {
    if (this.unions++ < (this.options.maxUnions ?? Infinity)) return { anyOf: [schema, { type: 'null' }] };
    const properties = { [ONE_OR_NONE]: { type: 'array', items: schema } };
    return { type: 'object', properties, required: [ONE_OR_NONE], additionalProperties: false };
  }

  private field(plain: PlainSchema, depth: number): FormField {
    const { schema } = plain;
    const shaped = depth <= MAX_DEPTH ? this.shaped(plain, depth) : undefined;
    if (!shaped) return this.asJsonText(schema);
    const noted = NOTED.filter((keyword) => keyword in schema && !(keyword in shaped.schema));
    const notes = noted.map((keyword) => `${keyword}: ${JSON.stringify(schema[keyword])}`).join(', ');
    return { ...shaped, schema: described(shaped.schema, schema.description, notes) };
  }

  private shaped(plain: PlainSchema, depth: number): FormField | undefined {
    const { type, items, prefixItems, enum: values } = plain.schema;
    if (hasFields(plain.schema)) return this.object(plain, depth);
    if (type === 'array' && isJsonObject(items) && !prefixItems) {
      const each = this.schemas.simplify(items, plain.followed);
      const item = this.field(each, depth + 1);
      return {
        schema: { type, items: each.isNullable ? this.orNull(item.schema) : item.schema },
        read(sent) {
          const list = parsedIfJson(sent);
          return Array.isArray(list) ? list.map((value) => item.read(unlisted(value))) : list;
        },
      };
    }
    if (type !== 'string' && type !== 'number' && type !== 'integer' && type !== 'boolean') return undefined;
    // Gemini's enums hold only strings, and no empty one.
    const isEnum = type === 'string' && Array.isArray(values) && values.every(Boolean);
    return { schema: isEnum ? { type, enum: values } : { type }, read: (value) => value };
  }

  private asJsonText({ description, ...schema }: JsonObject): FormField {
    const text = JSON.stringify({ ...schema, $schema: undefined });
    const whole = text.includes('"$ref"') ? `, where "#" is ${JSON.stringify(this.root)}` : '';
    // As a number, "250.00" would lose its zeros, and a long one its last digits. The real schema judges the text.
    const read = (sent: JsonValue): JsonValue => {
      const value = parsedIfJson(sent);
      const takesText = text.includes('"string"') || !text.includes('"type"');
      return takesText &&
        typeof value === 'number' &&
        typeof sent === 'string' &&
        String(value) !== sent.trim()
        ? sent
        : value;
    };
    const how = `A value written as JSON, so text needs its quotes. Its JSON Schema is ${text}${whole}`;
    return { schema: described({ type: 'string' }, description, how.slice(0, 4000)), read };
  }
}
