import { jsonCopy } from '../../content/to-parts.js';
import { serializeUnknown, type Contract, type Report } from '../../contracts/index.js';
import { isJsonObject, type JsonObject, type JsonValue } from '../../wire/json.js';
import type { Problem } from '../../wire/problem.js';
import type { HttpPlatform } from '../nest/index.js';
import type { InputLayout, Place } from './input-layout.js';
import { checkTypes } from './json-types.js';
import { queryString, whyTooLong } from './query-string.js';
import type { RouteRequest } from './route-request.js';
import type { UrlPath } from './url-path.js';

/** The input of a `@RouteSkill`: the checks that come before the route's own pipes, and the request that it stands for. */
export class RouteInput {
  readonly contract: Contract;

  constructor(
    private readonly method: string,
    private readonly path: UrlPath,
    readonly layout: InputLayout,
    private readonly platform: HttpPlatform,
  ) {
    this.contract = {
      inputSchema: layout.schema,
      outputSchema: layout.schema,
      parse: (value) => {
        const problems = this.problemsOf(value, this.path.form(value).report);
        return problems.length === 0 ? { ok: true, value } : { ok: false, problems };
      },
      serialize: serializeUnknown,
    };
  }

  requestFor(input: JsonValue | undefined): RouteRequest {
    const { template, path, params, report } = this.path.form(input);
    const search = queryString(this.fieldsIn('query', input), this.platform);
    return {
      method: this.method,
      template,
      path,
      url: search ? `${path}?${search}` : path,
      params,
      query: this.platform.parseQuery(search),
      body: jsonCopy(this.bodyOf(input)),
      problems: report.problems.length > 0 ? this.problemsOf(input ?? {}, report) : undefined,
    };
  }

  private bodyOf(input: JsonValue | undefined): JsonValue | undefined {
    const { body } = this.layout;
    if (body === 'input') return input ?? {};
    if (body === 'field') return isJsonObject(input) ? input.body : undefined;
    return body === 'fields' ? this.fieldsIn('body', input) : undefined;
  }

  private fieldsIn(place: Place, input: JsonValue | undefined): JsonObject {
    const { fields, rest } = this.layout;
    if (!isJsonObject(input)) return {};
    const names = Object.keys(input).filter((name) => fields.get(name)?.places.has(place) ?? rest === place);
    return Object.fromEntries(names.map((name) => [name, input[name] as JsonValue]));
  }

  /** `report` has what is wrong with the path. */
  private problemsOf(input: JsonValue, report: Report): Problem[] {
    const { fields, rest, body, schema } = this.layout;
    const { $defs } = schema;
    if (body === 'input' && input !== null) {
      checkTypes(input, schema, { $defs, inUrl: false, report }, []);
      return report.problems;
    }
    if (!isJsonObject(input))
      return [{ pointer: '', message: body === 'input' ? 'must not be null' : 'must be an object' }];
    for (const [name, value] of Object.entries(input)) {
      const field = fields.get(name);
      const inUrl = !(field?.places.has('body') ?? rest === 'body');
      checkTypes(value as JsonValue, field?.schema, { $defs, inUrl, report }, [name]);
    }
    const tooLong = whyTooLong(queryString(this.fieldsIn('query', input), this.platform), this.platform);
    if (tooLong) report.add(tooLong, []);
    // The pipes will not get to say what else is missing.
    if (report.problems.length > 0)
      for (const [name, { isRequired }] of fields)
        if (isRequired && !Object.hasOwn(input, name)) report.add('is required', [name]);
    return report.problems;
  }
}
