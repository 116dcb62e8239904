import { isJsonObject, jsonCopy, type JsonObject, type JsonValue } from '../../wire/json.js';
import {
  DIALECT,
  embedSchema,
  propertiesOf,
  routeSchemaOf,
  type RouteValidation,
} from '../../contracts/index.js';
import type { PipeFacts } from '../nest/index.js';
import type { ApiParameter } from './swagger.js';
import type { PathVariable } from './url-path.js';
import { resolved } from './url-values.js';

export type Place = 'path' | 'query' | 'header' | 'body';

/** The name of a field or a header that may sign a caller in. */
export const CREDENTIAL =
  /pass(word|wd|code|phrase)|token|secret|session|signature|credential|jwt|otp|(api|access|client|subscription).?key/i;

/** Headers that say who is calling, or how the request travels. They come from the caller's own request, never from input. */
const NO_FIELD = new RegExp(
  `${CREDENTIAL.source}|auth|cookie|[cx]srf|^(host|origin|forwarded|x-forwarded-.*|x-real-ip|content-.*)$`,
  'i',
);

/** A `@Param`, `@Query` or `@Body` parameter. */
export interface Taker {
  place: Place;
  /** Absent where it takes all that the place holds. */
  name: string | undefined;
  /** Its class, or the schema that its decorator was given. */
  type: unknown;
  pipes: PipeFacts;
}

export interface Field {
  place: Place;
  /** Its name there. */
  key: string;
  /** What stands between the items of a list, where its name is not repeated. */
  separator?: string;
  schema: JsonObject;
  isRequired: boolean;
}

/** Where each part of a skill's flat input goes in the route's request. */
export interface InputLayout {
  fields: Map<string, Field>;
  /** Where fields go that nothing declares, so that the route's pipes can judge them. */
  rest: 'query' | 'body';
  /** The body is made of fields, is the field `body`, or is the whole input. */
  body: 'fields' | 'field' | 'input' | 'none';
  schema: JsonObject;
  /** A message with no data will do. Words may hold a filter, so they never stand for `{}`. */
  takesNothing: boolean;
}

/** What a route says of its input. */
export interface RouteFacts {
  method: string;
  variables: PathVariable[];
  takers: Taker[];
  api: ApiParameter[];
  /** Of an upload. They are the message's files, and no fields of its data. */
  fileFields: string[] | undefined;
  /** The skill's `input` option. */
  declared: JsonObject | undefined;
}

/** Merges what a route's path, parameters and Swagger decorators say. It throws if they leave its input unknown. */
export function layOutInput(facts: RouteFacts): InputLayout {
  const { method, variables, takers, api, fileFields, declared } = facts;
  const merger = new Merger(takers, api);
  const { fields, $defs } = merger;
  for (const { name, isRequired } of variables) merger.add(name, 'path', {}, isRequired);
  merger.addWhole('path');
  merger.addNamed('path');
  // A `@Param` that is not in the path gets no value from a URL either.
  for (const [name, field] of fields) {
    const variable = variables.find((one) => one.name === name);
    if (!variable) fields.delete(name);
    else field.isRequired = variable.isRequired;
  }
  const query = merger.addWhole('query');
  merger.addNamed('query');
  for (const { in: place, name, isRequired, schemaFor } of api)
    if (place === 'header' && isRequired && name && !NO_FIELD.test(name))
      merger.add(name, place, embedSchema(schemaFor(undefined), $defs), true);

  const option = declared && embedSchema(declared, $defs);
  const isListed = option !== undefined && merger.hasProperties(option);
  let whole = merger.schemaOfWhole('body');
  const hasNamed = takers.some(({ place, name }) => place === 'body' && name !== undefined);
  const isBodyOpen = whole !== undefined && !hasNamed && isOpen(resolved(whole, $defs));
  const hasQueryFields = [...fields.values()].some(({ place }) => place === 'query');
  const isQueryOpen = query !== undefined && !hasQueryFields && isOpen(resolved(query, $defs));
  if (!option && (isQueryOpen || (isBodyOpen && !fileFields))) {
    const [place, swagger] = isQueryOpen ? ['query', '@ApiQuery({ name })'] : ['body', '@ApiBody()'];
    throw new Error(
      `the route reads its ${place}, but nothing says what is in it, so callers could not fill it. ` +
        `Give it a class with validators, or ${swagger}, or give the skill \`input: YourSchema\` (AnyJson for anything).`,
    );
  }
  if (isBodyOpen && option && !isListed) whole = option;

  const type = whole && (merger.hasProperties(whole) ? 'object' : resolved(whole, $defs).type);
  const hasBody = whole !== undefined || hasNamed || ['POST', 'PUT', 'PATCH'].includes(method);
  let body: InputLayout['body'] = hasBody ? 'fields' : 'none';
  if (whole && type !== 'object' && fields.size === 0 && !query && !hasNamed && !isListed && !fileFields) {
    const schema = type === undefined && isOpen(whole) ? { ...whole, type: ['object', 'array'] } : whole;
    return { fields, rest: 'body', body: 'input', schema: merger.document(schema), takesNothing: false };
  }
  if (whole && type !== undefined && type !== 'object') {
    body = 'field';
    merger.add('body', 'body', whole, true);
  } else {
    if (whole) merger.spread('body', whole);
    merger.addNamed('body');
  }
  for (const [name, { place, key }] of fields)
    if (place === 'body' && fileFields?.includes(key)) fields.delete(name);

  const isForBody = isBodyOpen || (!isQueryOpen && (whole !== undefined || !query));
  const rest = body === 'fields' && isForBody ? 'body' : 'query';
  if (option) merger.declare(option, rest);
  for (const field of fields.values()) {
    const { place, schema } = field;
    if (place === 'body') continue;
    if (!['type', 'enum', '$ref', 'anyOf', 'oneOf'].some((key) => key in schema)) schema.type = 'string';
    if (![resolved(schema, $defs).type].flat().includes('array')) continue;
    schema.minItems ||= 1;
    if (place !== 'query') field.separator ??= ',';
  }
  const takesNothing = fileFields
    ? [...fields.values()].every(({ isRequired }) => !isRequired)
    : fields.size + takers.length === 0;
  return { fields, rest, body, schema: merger.document(merger.flat()), takesNothing };
}

class Merger {
  /** By their names in the input. */
  readonly fields = new Map<string, Field>();
  readonly $defs: JsonObject = {};
  /** Unions, which their fields alone do not describe. */
  private readonly others: JsonObject[] = [];

  constructor(
    private readonly takers: Taker[],
    private readonly api: ApiParameter[],
  ) {}

  /** What is said later of a field wins. A name that another place has already gets this one's before it. */
  add(key: string, place: Place, schema: JsonObject, isRequired: boolean): Field {
    const name = this.nameOf(key, place);
    const field = this.fields.get(name) ?? { place, key, schema: {}, isRequired: false };
    const isRetyped =
      field.schema.type !== undefined && schema.type !== undefined && field.schema.type !== schema.type;
    const { description, examples } = field.schema;
    const kept = isRetyped ? jsonCopy({ description, examples } as JsonObject) : field.schema;
    field.schema = { ...kept, ...schema };
    field.isRequired ||= isRequired;
    this.fields.set(name, field);
    return field;
  }

  /** The `input` option names fields as callers do. One that the route does not show goes to `rest`. */
  declare(schema: JsonObject, rest: Place): void {
    for (const [name, property, isRequired] of propertiesOf(schema, { $defs: this.$defs })) {
      const [, prefix, key = name] = /^(query|body)_(.+)/.exec(name) ?? [];
      const field = this.fields.get(name) ?? { place: (prefix as Place) ?? rest, key, isRequired };
      this.fields.set(name, { ...field, schema: property, isRequired: field.isRequired || isRequired });
    }
  }

  hasProperties(schema: JsonObject): boolean {
    return propertiesOf(schema, { $defs: this.$defs }).length > 0;
  }

  /** A parameter's type says least, since TypeScript keeps little of it, and its pipes say most. */
  addNamed(place: Place): void {
    const takers = this.takers.filter((taker) => taker.place === place);
    for (const { name, type, pipes } of takers)
      if (name !== undefined)
        this.add(name, place, this.schemaOf(pipes.type ?? type, pipes.validation), pipes.isRequired);
    for (const { in: within, name, isRequired, separator, schemaFor } of this.api) {
      if (within !== place || name === undefined) continue;
      const hasDefault = takers.some((taker) => taker.name === name && taker.pipes.initial !== undefined);
      const schema = embedSchema(schemaFor(undefined), this.$defs);
      this.add(name, place, schema, isRequired && !hasDefault).separator = separator;
    }
    for (const { name, pipes } of takers) {
      if (name === undefined) continue;
      const initial = jsonCopy(pipes.initial) as JsonValue | undefined;
      const field = this.add(name, place, {}, false);
      const isBare = initial !== undefined && field.schema.type === undefined;
      const type = isBare && typeof initial !== 'object' ? { type: typeof initial } : undefined;
      const stated = { ...type, ...pipes.schema, ...(initial !== undefined && { default: initial }) };
      this.add(name, place, stated, false);
      field.separator ??= pipes.separator;
    }
  }

  addWhole(place: Place): JsonObject | undefined {
    const schema = this.schemaOfWhole(place);
    if (schema) this.spread(place, schema);
    return schema;
  }

  /** The pipes judge by the parameter's own type, so Swagger's serves only where that says nothing. */
  schemaOfWhole(place: Place): JsonObject | undefined {
    const takers = this.takers.filter((taker) => taker.place === place && taker.name === undefined);
    const own = takers.map(({ type, pipes }) => this.schemaOf(pipes.type ?? type, pipes.validation));
    const telling = own.filter((schema) => !isOpen(resolved(schema, this.$defs)));
    if (telling.length > 0) {
      // Several parameters may each take the whole with a class of their own.
      for (const schema of telling.slice(1)) this.spread(place, schema);
      return telling[0];
    }
    const documented = this.api.find((one) => one.in === place && one.name === undefined);
    return documented
      ? { ...own[0], ...embedSchema(documented.schemaFor(takers[0]?.pipes.validation), this.$defs) }
      : own[0];
  }

  spread(place: Place, schema: JsonObject): void {
    const properties = propertiesOf(schema, { $defs: this.$defs });
    for (const [name, property, isRequired] of properties) this.add(name, place, property, isRequired);
    const { anyOf, oneOf } = resolved(schema, this.$defs);
    const keepsNames = properties.every(([name]) => this.nameOf(name, place) === name);
    if ((anyOf ?? oneOf) && keepsNames) this.others.push(jsonCopy({ anyOf, oneOf } as JsonObject));
  }

  flat(): JsonObject {
    const entries = [...this.fields];
    const required = entries.filter(([, field]) => field.isRequired).map(([name]) => name);
    return {
      type: 'object',
      properties: Object.fromEntries(entries.map(([name, field]) => [name, field.schema])),
      ...(required.length > 0 && { required }),
      ...(this.others.length > 0 && { allOf: this.others }),
    };
  }

  document(schema: JsonObject): JsonObject {
    return { $schema: DIALECT, ...schema, ...(Object.keys(this.$defs).length > 0 && { $defs: this.$defs }) };
  }

  private nameOf(key: string, place: Place): string {
    return (this.fields.get(key)?.place ?? place) === place ? key : `${place}_${key}`;
  }

  private schemaOf(type: unknown, validation: RouteValidation | undefined): JsonObject {
    return embedSchema(routeSchemaOf(type, validation), this.$defs);
  }
}

/** Whether it says nothing of what an object or a list holds. A reference that leads nowhere has become `{}`. */
function isOpen({ type, properties, additionalProperties, items, anyOf, oneOf, allOf }: JsonObject): boolean {
  const says = (part: JsonValue | undefined): boolean =>
    Array.isArray(part) ? part.some(says) : isJsonObject(part) && Object.keys(part).length > 0;
  const isContainer = type === undefined || type === 'object' || type === 'array';
  return isContainer && ![properties, additionalProperties, items, anyOf, oneOf, allOf].some(says);
}
