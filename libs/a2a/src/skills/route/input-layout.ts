import { jsonCopy } from '../../content/to-parts.js';
import { embedSchema, routeSchemaOf, type RouteValidation } from '../../contracts/index.js';
import { isJsonObject, type JsonObject, type JsonValue } from '../../wire/json.js';
import type { PipeFacts } from '../nest/index.js';
import { resolved } from './json-types.js';
import type { ApiParameter } from './swagger.js';
import type { PathVariable } from './url-path.js';

export type Place = 'path' | 'query' | 'body';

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
  places: Set<Place>;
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
  /** Only then will a message with no data do. Words may hold a filter, so they never stand for `{}`. */
  takesNothing: boolean;
  /** A `@Query()` declares no field, and the body takes those that nothing declares. */
  losesQuery?: boolean;
}

/** Merges what a route's path, parameters and Swagger decorators say. */
export function layOutInput(
  method: string,
  variables: PathVariable[],
  takers: Taker[],
  api: ApiParameter[],
): InputLayout {
  const merger = new Merger(takers, api);
  const { fields, $defs } = merger;
  for (const { name, isRequired } of variables) merger.add(name, 'path', {}, isRequired);
  merger.addWhole('path');
  merger.addNamed('path');
  // A `@Param` that is not in the path gets no value from a URL either.
  for (const [name, field] of fields) {
    const variable = variables.find((one) => one.name === name);
    if (variable) field.isRequired = variable.isRequired;
    else fields.delete(name);
  }
  const takesQuery = merger.addWhole('query') !== undefined;
  merger.addNamed('query');

  const whole = merger.schemaOfWhole('body');
  const hasNamed = takers.some(({ place, name }) => place === 'body' && name !== undefined);
  const type = whole && resolved(whole, $defs).type;
  const isAlone = fields.size === 0 && !takesQuery && !hasNamed;
  const hasBody = whole !== undefined || hasNamed || ['POST', 'PUT', 'PATCH'].includes(method);
  let body: InputLayout['body'] = hasBody ? 'fields' : 'none';
  if (whole && isAlone && type !== 'object') {
    const schema = Object.keys(whole).some((key) => key !== 'description')
      ? whole
      : { ...whole, type: ['object', 'array'] };
    return { fields, rest: 'body', body: 'input', schema: merger.document(schema), takesNothing: false };
  }
  if (whole && type !== undefined && type !== 'object') {
    body = 'field';
    merger.add('body', 'body', whole, true);
  } else {
    if (whole) merger.spread('body', whole);
    merger.addNamed('body');
  }
  for (const { places, schema } of fields.values())
    if (!places.has('body') && !['type', 'enum', '$ref', 'anyOf', 'oneOf'].some((key) => key in schema))
      schema.type = 'string';
  const rest = body === 'fields' && (whole !== undefined || !takesQuery) ? 'body' : 'query';
  return {
    fields,
    rest,
    body,
    schema: merger.document(merger.flat()),
    takesNothing: fields.size + takers.length === 0,
    losesQuery:
      takesQuery && rest === 'body' && ![...fields.values()].some(({ places }) => places.has('query')),
  };
}

class Merger {
  readonly fields = new Map<string, Field>();
  readonly $defs: JsonObject = {};
  /** Unions, which have no fields to merge. */
  private readonly others: JsonObject[] = [];

  constructor(
    private readonly takers: Taker[],
    private readonly api: ApiParameter[],
  ) {}

  /** What is said later of a field wins. */
  add(name: string, place: Place, schema: JsonObject, isRequired: boolean): void {
    const field = this.fields.get(name) ?? { places: new Set(), schema: {}, isRequired: false };
    const isRetyped =
      field.schema.type !== undefined && schema.type !== undefined && field.schema.type !== schema.type;
    const { description, examples } = field.schema;
    const kept = isRetyped ? jsonCopy({ description, examples } as JsonObject) : field.schema;
    this.fields.set(name, {
      places: field.places.add(place),
      schema: { ...kept, ...schema },
      isRequired: field.isRequired || isRequired,
    });
  }

  /** A parameter's type says least, since TypeScript keeps little of it, and its pipes say most. */
  addNamed(place: Place): void {
    const takers = this.takers.filter((taker) => taker.place === place);
    for (const { name, type, pipes } of takers)
      if (name !== undefined)
        this.add(name, place, this.schemaOf(pipes.type ?? type, pipes.validation), pipes.isRequired);
    for (const { in: within, name, isRequired, schemaFor } of this.api) {
      if (within !== place || name === undefined) continue;
      const hasDefault = takers.some((taker) => taker.name === name && taker.pipes.initial !== undefined);
      this.add(name, place, embedSchema(schemaFor(undefined), this.$defs), isRequired && !hasDefault);
    }
    for (const { name, pipes } of takers) {
      if (name === undefined) continue;
      const initial = jsonCopy(pipes.initial) as JsonValue | undefined;
      const isBare = initial !== undefined && this.fields.get(name)?.schema.type === undefined;
      const type = isBare && typeof initial !== 'object' ? { type: typeof initial } : undefined;
      this.add(
        name,
        place,
        { ...type, ...pipes.schema, ...(initial !== undefined && { default: initial }) },
        false,
      );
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
    const { properties, required, anyOf, oneOf, allOf } = resolved(schema, this.$defs);
    for (const [name, property] of Object.entries(isJsonObject(properties) ? properties : {}))
      this.add(
        name,
        place,
        isJsonObject(property) ? property : {},
        Array.isArray(required) && required.includes(name),
      );
    if (anyOf ?? oneOf ?? allOf) this.others.push(jsonCopy({ anyOf, oneOf, allOf } as JsonObject));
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
    const $schema = 'https://json-schema.org/draft/2020-12/schema';
    return { $schema, ...schema, ...(Object.keys(this.$defs).length > 0 && { $defs: this.$defs }) };
  }

  private schemaOf(type: unknown, validation: RouteValidation | undefined): JsonObject {
    return embedSchema(routeSchemaOf(type, validation), this.$defs);
  }
}

function isOpen({ type, properties, items, anyOf, oneOf, allOf }: JsonObject): boolean {
  const says = (part: JsonValue | undefined): boolean =>
    typeof part === 'object' && Object.keys(part ?? {}).length > 0;
  const isContainer = type === undefined || type === 'object' || type === 'array';
  return isContainer && ![properties, items, anyOf, oneOf, allOf].some(says);
}
