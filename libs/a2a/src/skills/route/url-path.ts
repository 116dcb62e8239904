import {
  match,
  parse,
  pathToRegexp,
  TokenData,
  type MatchFunction,
  type ParamData,
  type Token,
} from 'path-to-regexp';
import type { Report } from '../../contracts/index.js';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import type { HttpPlatform, HttpRoute } from '../nest/index.js';

export interface PathVariable {
  name: string;
  isRequired: boolean;
  isWildcard: boolean;
  /** Fastify's `:id(^\d+)`. */
  pattern?: RegExp;
}

/** A path with its variables filled in. Where there are problems, the faulty ones stand as `:name`. */
export interface FormedPath {
  template: string;
  path: string;
  params: Record<string, string | string[]>;
}

interface Template {
  source: string;
  tokens: Token[];
  variables: PathVariable[];
  /** Absent where each variable is a whole segment, and so is always read back as it was given. */
  match: MatchFunction<ParamData> | undefined;
  /** The more exact routes, such as `/orders/export` beside `/orders/:id`, whose middleware differs. */
  rivals: RegExp[];
}

const WHOLE_SEGMENTS = /^(\/(:\w+|[\w.-]*))*$/;

/** Forms a route's path from the values of its variables. */
export class UrlPath {
  readonly variables: PathVariable[];
  /** Those with the most variables first. */
  private readonly templates: Template[];

  constructor(
    route: HttpRoute,
    others: HttpRoute[],
    private readonly platform: HttpPlatform,
  ) {
    const otherPaths = others
      .filter(({ method }) => method === route.method)
      .flatMap(({ paths }) => paths.filter((path) => !route.paths.includes(path)));
    this.templates = route.paths
      .map((source) => withRivals(readTemplate(source, platform), otherPaths, platform))
      .sort((a, b) => b.variables.length - a.variables.length);
    const all = this.templates.flatMap(({ variables }) => variables);
    this.variables = [...new Map(all.map((variable) => [variable.name, variable])).values()].map(
      (variable) => ({
        ...variable,
        isRequired: this.templates.every(({ variables }) =>
          variables.some(({ name, isRequired }) => name === variable.name && isRequired),
        ),
      }),
    );
  }

  form(fields: JsonObject, report: Report): FormedPath {
    const given = this.variables
      .map(({ name }) => name)
      .filter((name) => valueOf(fields, name) !== undefined);
    // A path with no place for a value would drop it, and with it a filter.
    const roomy = this.templates.filter(({ variables }) =>
      given.every((name) => variables.some((variable) => variable.name === name)),
    );
    if (roomy.length === 0)
      for (const name of given)
        report.add("is in none of the route's paths together with the others", [name]);
    const fitting = roomy.find(({ variables }) =>
      variables.every(({ name, isRequired }) => !isRequired || given.includes(name)),
    );
    const template = fitting ?? roomy.at(-1) ?? (this.templates.at(-1) as Template);
    const params: FormedPath['params'] = {};
    for (const variable of template.variables) {
      const value = valueOf(fields, variable.name);
      const message =
        value === undefined ? variable.isRequired && 'is required' : this.whyNot(value, variable);
      if (message) report.add(message, [variable.name]);
      else if (value !== undefined) params[variable.name] = `${value as string}`;
    }
    const path = fill(template.tokens, params, true) ?? '';
    if (report.problems.length === 0 && !leadsBack(template, path, params))
      for (const name of Object.keys(params))
        report.add('gives a URL that the app reads as another request', [name]);
    // Express gives a wildcard as a list of segments.
    for (const { name, isWildcard } of template.variables) {
      const value = params[name];
      if (isWildcard && !this.platform.isFastify && typeof value === 'string')
        params[name] = value.split('/');
    }
    return { template: template.source, path, params };
  }

  private whyNot(value: JsonValue, { isWildcard, pattern }: PathVariable): string | undefined {
    if (typeof value === 'object') return 'must be a string or a number';
    const text = String(value);
    const { maxParamLength } = this.platform;
    if ((isWildcard ? text.split('/') : [text]).some((segment) => /^\.{0,2}$/.test(segment)))
      return 'must not be empty, "." or ".."';
    if (/\p{Surrogate}/u.test(text)) return 'must be well-formed Unicode';
    if (!isWildcard && text.length > maxParamLength)
      return `must be at most ${maxParamLength} characters long`;
    return pattern && !pattern.test(text) ? `must match ${pattern.source}` : undefined;
  }
}

/** A URL has no null, which callers often send for "none". */
function valueOf(fields: JsonObject, name: string): JsonValue | undefined {
  return Object.hasOwn(fields, name) ? (fields[name] ?? undefined) : undefined;
}

/** Fastify's own syntax, and the bare wildcard that Nest still takes, are put into that of path-to-regexp. */
function readTemplate(source: string, { isFastify }: HttpPlatform): Template {
  const patterns = new Map<string, RegExp>();
  const modern = source
    .replace(/(\(\.\*\)|\*)$/, isFastify ? '{*"*"}' : '{*path}')
    .replaceAll('::', '\\:')
    .replace(/:(\w+)\(((?:\\.|[^()]|\([^()]*\))*)\)/g, (_, name: string, pattern: string) => {
      patterns.set(name, new RegExp(`^(?:${pattern})$`));
      return `:${name}`;
    })
    .replace(/(\/:\w+)\?/, '{$1}');
  const data = parse(modern);
  const variablesOf = (tokens: Token[], isRequired: boolean): PathVariable[] =>
    tokens.flatMap((token) => {
      if (token.type === 'text') return [];
      if (token.type === 'group') return variablesOf(token.tokens, false);
      return {
        name: token.name,
        isRequired,
        isWildcard: token.type === 'wildcard',
        pattern: patterns.get(token.name),
      };
    });
  return {
    source,
    tokens: data.tokens,
    variables: variablesOf(data.tokens, true),
    match: WHOLE_SEGMENTS.test(modern) ? undefined : match(data),
    rivals: [],
  };
}

function withRivals(template: Template, otherPaths: string[], platform: HttpPlatform): Template {
  const [start = ''] = template.source.toLowerCase().split(/[:*{]/);
  const isOpenEnded = template.variables.some(({ isWildcard }) => isWildcard);
  const rivals = otherPaths
    .filter((path) => path.toLowerCase().startsWith(start) && !/[*(]/.test(path))
    .map((path) => readTemplate(path, platform))
    .filter(({ variables }) => isOpenEnded || variables.length < template.variables.length)
    .filter(({ source }) => source.length > start.length)
    .map(({ tokens }) => pathToRegexp(new TokenData(tokens), { sensitive: platform.isFastify }).regexp);
  return { ...template, rivals };
}

/** `undefined` for an optional group that lacks a value. */
function fill(tokens: Token[], params: FormedPath['params'], isRequired: boolean): string | undefined {
  let path = '';
  for (const token of tokens) {
    if (token.type === 'text') path += token.value;
    else if (token.type === 'group') path += fill(token.tokens, params, false) ?? '';
    else if (!Object.hasOwn(params, token.name)) {
      if (!isRequired) return undefined;
      path += `:${token.name}`;
    } else {
      const encoded = encodeURIComponent(params[token.name] as string);
      path += token.type === 'wildcard' ? encoded.replaceAll('%2F', '/') : encoded;
    }
  }
  return path;
}

/** `/:from-:to` can be read in two ways, if a value has a hyphen. */
function leadsBack(template: Template, path: string, params: FormedPath['params']): boolean {
  if (template.variables.length === 0) return true;
  if (template.rivals.some((rival) => rival.test(path))) return false;
  if (!template.match) return true;
  const found = template.match(path);
  return (
    found !== false &&
    Object.entries(params).every(([name, value]) => [found.params[name]].flat().join('/') === value)
  );
}
