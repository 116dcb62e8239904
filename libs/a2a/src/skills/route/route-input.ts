import { maxHeaderSize } from 'node:http';
import { contractFor, fromJsonSchema, Report, writeUnknown, type Contract } from '../../contracts/index.js';
import { isJsonObject, type JsonObject, type JsonValue } from '../../wire/json.js';
import type { Problem } from '../../wire/problem.js';
import type { HttpPlatform } from '../nest/index.js';
import type { InputLayout, Place } from './input-layout.js';
import type { FormedPath, UrlPath } from './url-path.js';
import { checkSendable, isFlatList, pairsOf, retyped } from './url-values.js';

/** The HTTP request that an input stands for. */
export interface RouteRequest extends FormedPath {
  url: string;
  search: string;
  /** The query's repeated names, which are lists however few their items. */
  lists: string[];
  headers: Record<string, string>;
  body: JsonValue | undefined;
  /** Why the input cannot be sent as it is meant. */
  problems: Problem[];
}

/** The input of a route's skill: the checks that come before the route's own pipes, and the request that it stands for. */
export class RouteInput {
  readonly contract: Contract;
  private readonly readsBrackets: boolean;
  /** One input is first shown to the guards, and then checked. */
  private readonly formed = new WeakMap<object, RouteRequest>();

  constructor(
    private readonly path: UrlPath,
    readonly layout: InputLayout,
    private readonly platform: HttpPlatform,
  ) {
    this.readsBrackets = 'a' in platform.parseQuery('a[b]=c');
    const published = contractFor(fromJsonSchema(layout.schema));
    this.contract = {
      inputSchema: layout.schema,
      outputSchema: layout.schema,
      parse: async (value) => {
        const isShaped = layout.body === 'input' || isJsonObject(value);
        const problems = isShaped ? this.requestFor(value).problems : [];
        const verdict = await published.parse(this.retyped(value));
        const more = verdict.ok ? [] : verdict.problems;
        const all = [
          ...problems,
          ...more.filter((one) => !problems.some((old) => old.pointer === one.pointer)),
        ];
        return all.length === 0 ? { ok: true, value } : { ok: false, problems: all };
      },
      serialize: writeUnknown,
    };
  }

  requestFor(input: JsonValue | undefined): RouteRequest {
    if (typeof input !== 'object' || input === null) return this.form(input);
    const request = this.formed.get(input) ?? this.form(input);
    this.formed.set(input, request);
    return request;
  }

  /** The query as the route is to get it, from what a parser made of the request's. */
  withLists(query: Record<string, unknown>, { lists }: RouteRequest): Record<string, unknown> {
    for (const name of lists) {
      const value = query[name];
      // A parser gives one item as it is, and may give very many as an object.
      if (value !== undefined) query[name] = typeof value === 'object' ? Object.values(value ?? {}) : [value];
    }
    return query;
  }

  queryOf(request: RouteRequest): Record<string, unknown> {
    return request.search ? this.withLists(this.platform.parseQuery(request.search), request) : {};
  }

  private form(input: JsonValue | undefined): RouteRequest {
    const { fields, rest, body: shape, schema } = this.layout;
    const report = new Report();
    const places: Record<Place, JsonObject> = { path: {}, query: {}, header: {}, body: {} };
    if (shape === 'input') checkSendable(input, false, [], report);
    else if (isJsonObject(input)) {
      for (const name of Object.keys(input)) {
        const field = fields.get(name);
        const { place = rest, key = name, separator } = field ?? {};
        let value = input[name] ?? null;
        checkSendable({ [name]: value }, place !== 'body', [], report);
        if (
          place === 'query' &&
          typeof value !== 'object' &&
          Array.isArray(retyped(value, field?.schema, schema.$defs))
        )
          value = [value];
        if (place !== 'body' && separator !== undefined && isFlatList(value)) {
          if (value.some((item) => String(item).includes(separator)))
            report.add(`must have no item with "${separator}" in it`, [name]);
          value = value.join(separator);
        }
        if (key !== '__proto__') places[place][key] = value;
      }
    }

    const formed = this.path.form(places.path, report);
    const query = Object.entries(places.query);
    const pairs = query.flatMap(([name, value]) => pairsOf(name, value, this.readsBrackets));
    const search = pairs.length > 0 ? new URLSearchParams(pairs).toString() : '';
    const url = search ? `${formed.path}?${search}` : formed.path;
    // Express's parsers drop whatever follows the first thousand values, unless the app has set a limit of its own.
    const isCut =
      pairs.length > 1000 && !('a' in this.platform.parseQuery(`${'b=&'.repeat(pairs.length - 1)}a=`));
    if (isCut)
      report.add(`has ${pairs.length} values for the query, more than the app reads: send fewer`, []);
    if (url.length > maxHeaderSize) report.add('gives a URL that is too long: send less at a time', []);

    const headers: Record<string, string> = {};
    for (const [name, value] of Object.entries(places.header)) {
      if (value === null) continue;
      const text = typeof value === 'object' ? '\n' : String(value);
      if (/^[ -~]*$/.test(text)) headers[name.toLowerCase()] = text;
      else report.add('must be one line of ASCII text', [name]);
    }
    const bodies = { input: input ?? {}, field: places.body.body, fields: places.body, none: undefined };
    const lists = query.flatMap(([name, value]) => (isFlatList(value) ? name : []));
    return { ...formed, url, search, lists, headers, body: bodies[shape], problems: report.problems };
  }

  /** What travels as text is held to the schema as the route will read it. A URL has no null. */
  private retyped(input: JsonValue): JsonValue {
    const { fields, body, schema } = this.layout;
    if (body === 'input' || !isJsonObject(input)) return input;
    const read = { ...input };
    for (const [name, field] of fields) {
      const value = read[name];
      if (field.place === 'body' || value === undefined || !Object.hasOwn(read, name)) continue;
      if (value === null) delete read[name];
      else read[name] = retyped(value, field.schema, schema.$defs);
    }
    return read;
  }
}
