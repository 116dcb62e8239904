import { parseMediaType } from '../../../content/media-type.js';
import {
  contractFor,
  embedSchema,
  fromJsonSchema,
  simplified,
  type Contract,
} from '../../../contracts/index.js';
import { modelForm, type ModelForm } from '../../../models/input/model-form.js';
import { withSafeNames } from '../../../models/input/safe-names.js';
import type { Skill } from '../../../skills/execution/index.js';
import { rejection } from '../../../tasks/intake/index.js';
import {
  isJsonObject,
  listOf,
  pointerKeys,
  pointerStep,
  type JsonObject,
  type JsonValue,
} from '../../../wire/json.js';
import type { Limits } from '../../../wire/limits.js';
import { readPart } from '../../../wire/read/part.js';
import type { Part } from '../../../wire/types.js';
import { isObjectSchema, isPlainObjectSchema, objectSchema, withoutAddedKeys } from './object-schemas.js';

interface FileArgument {
  name?: string;
  mediaType: string;
  text?: string;
  base64?: string;
  url?: string;
}

/**
 * A skill's input as a tool's arguments: the data's own fields, and `text`, `files` and `data` where needed. Clients
 * hand a tool's schema to their model's provider, and one that it refuses fails every request of the conversation.
 * So the arguments are listed as a form that all providers take, and read back before the contract judges them.
 */
export class ToolInput {
  readonly schema: JsonObject;
  /** The data's fields are arguments themselves, and not within `data`. */
  private readonly isSpread: boolean;
  private readonly extras: string[];
  /** Checks the arguments that are not the data, which the skill's own contract checks. */
  private readonly envelope: Contract;
  /** Absent with `exactSchemas`. */
  private readonly form: ModelForm | undefined;
  /** The top level of the exact schema, with its unions and references resolved. */
  private readonly root: JsonObject;

  constructor(
    private readonly skill: Skill,
    limits: Limits,
    isExact: boolean,
  ) {
    const { schema: data, isOptional } = skill.input;
    const { properties, required } = extrasOf(skill, limits);
    this.extras = Object.keys(properties);
    this.isSpread =
      data !== undefined && canSpread(data, this.extras, isOptional) && (isExact || modelForm(data).isBare);
    const isWithin = data !== undefined && !this.isSpread;
    if (isWithin && !isOptional) required.push('data');
    const envelope = objectSchema(isWithin ? { data: true, ...properties } : properties, required);
    this.envelope = contractFor(fromJsonSchema(envelope));

    const $defs: JsonObject = {};
    let exact = envelope;
    if (isWithin) exact = objectSchema({ data: embedSchema(data, $defs), ...properties }, required, $defs);
    else if (data) exact = withExtras(data, properties, required);
    this.root = simplified(exact, exact).schema;
    const { route, input } = skill.definition;
    const mayImplyNull = route !== undefined || !input.data?.contract.declaresNull;
    this.form = isExact ? undefined : modelForm(exact, { keepsUnoffered: true, mayImplyNull });
    this.schema = this.form ? withHeaderNames(this.form.schema, this.root) : exact;
  }

  /** The message that the arguments stand for. Throws if those that are not the data are wrong. */
  async toParts(args: JsonObject): Promise<Part[]> {
    const { data, text, files = [] } = await this.split(this.read(args));
    const parts: Part[] = data === undefined ? [] : [{ data }];
    if (typeof text === 'string') parts.push({ text });
    for (const [index, file] of (files as unknown as FileArgument[]).entries())
      parts.push(filePart(file, index));
    return parts.length > 0 ? parts : [{ text: '' }];
  }

  /** Where a place in the data is among the arguments. */
  pointerTo(inData: string): string {
    if (!this.isSpread) return this.skill.input.schema ? `/data${inData}` : inData;
    const [key, ...rest] = pointerKeys(inData);
    const [name] = (this.form && listedNames(this.root).find(([, own]) => own === key)) ?? [];
    return name ? [name, ...rest].map(pointerStep).join('') : inData;
  }

  private read(args: JsonObject): JsonObject {
    return this.form ? withoutAddedKeys(this.form.read(args) as JsonObject, this.root) : args;
  }

  private async split(args: JsonObject): Promise<Partial<Record<string, JsonValue>>> {
    const entries = Object.entries(args);
    const isData = ([name]: [string, JsonValue]): boolean => this.isSpread && !this.extras.includes(name);
    const others = Object.fromEntries(entries.filter((entry) => !isData(entry)));
    const verdict = await this.envelope.parse(others);
    if (!verdict.ok) throw rejection(verdict.problems);
    const fields = entries.filter(isData);
    const hasData = this.isSpread && (fields.length > 0 || !this.skill.input.isOptional);
    return hasData ? { ...others, data: Object.fromEntries(fields) } : others;
  }
}

/** Each argument's name in the form, and its own. */
function listedNames({ properties }: JsonObject): [string, string][] {
  return withSafeNames(Object.keys(properties ?? {}), 'field', (key) => key);
}

/** `x-mcp-header` is for the client itself, which repeats that argument in a header. */
function withHeaderNames(form: ModelForm['schema'], root: JsonObject): JsonObject {
  const own = root.properties as Record<string, JsonObject>;
  const fields = listedNames(root).map(([name, key]) => {
    const header = own[key]?.['x-mcp-header'];
    return [name, { ...(form.properties[name] as JsonObject), ...(header && { 'x-mcp-header': header }) }];
  });
  return { ...form, properties: Object.fromEntries(fields) as JsonObject };
}

function extrasOf(
  { definition, takesText }: Skill,
  limits: Limits,
): { properties: JsonObject; required: string[] } {
  const { data, files } = definition.input;
  const properties: JsonObject = {};
  const required: string[] = [];
  // A handler that takes only its task can read the message there.
  if (takesText || (!data && !files && definition.takesTask))
    properties.text = { type: 'string', description: 'The request, in words.' };
  if (takesText && !data && !files) required.push('text');
  if (files) properties.files = filesSchema(files.accept, files.min, Math.min(files.max, limits.parts));
  if (files?.min) required.push('files');
  return { properties, required };
}

function filesSchema(accept: string[], minItems: number, maxItems: number): JsonObject {
  const described = (description: string): JsonObject => ({ type: 'string', description });
  const file = {
    name: described("The file's name."),
    mediaType: described(`The file's media type. Accepted: ${accept.join(', ')}.`),
    text: described('The content, if it is text.'),
    base64: described('The content, in base64.'),
    url: described('Where the content can be downloaded.'),
  };
  const description = 'Give each file exactly one of text, base64 and url.';
  return { type: 'array', description, items: objectSchema(file, ['mediaType']), minItems, maxItems };
}

function canSpread(data: JsonObject, extras: string[], isOptional: boolean): boolean {
  if (!isObjectSchema(data) || (isOptional && listOf(data.required).length > 0)) return false;
  if (extras.length === 0) return true;
  const { properties } = data;
  return (
    isJsonObject(properties) &&
    !extras.some((name) => Object.hasOwn(properties, name)) &&
    isPlainObjectSchema(data) &&
    !JSON.stringify(data).includes('"$ref":"#"')
  );
}

function withExtras(data: JsonObject, extras: JsonObject, required: string[]): JsonObject {
  if (Object.keys(extras).length === 0) return data;
  const schema: JsonObject = { ...data, properties: { ...(data.properties as JsonObject), ...extras } };
  if (required.length > 0) schema.required = [...listOf(data.required), ...required];
  return schema;
}

function filePart({ name, mediaType, text, base64, url }: FileArgument, index: number): Part {
  const pointer = `/files/${index}`;
  const given = [text, base64, url].filter((content) => content !== undefined);
  if (given.length === 0 || given.filter(Boolean).length > 1)
    throw rejection([{ pointer, message: 'must have exactly one of text, base64 and url' }]);
  const raw = text ? Buffer.from(text).toString('base64') : (base64 ?? '');
  // Text has been decoded already, whatever it was saved as.
  const type = text ? parseMediaType(mediaType) : undefined;
  const recoded = type?.params.has('charset') ? `${type.essence}; charset=utf-8` : mediaType;
  return readPart({ ...(url ? { url } : { raw }), filename: name, mediaType: recoded }, pointer);
}
