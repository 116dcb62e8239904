import { parseMediaType } from '../../content/media-type.js';
import { contractFor, embedSchema, fromJsonSchema, type Contract } from '../../contracts/index.js';
import type { Skill } from '../../skills/execution/index.js';
import { rejection } from '../../tasks/intake/index.js';
import { isJsonObject, type JsonObject, type JsonValue } from '../../wire/json.js';
import type { Limits } from '../../wire/limits.js';
import { readPart } from '../../wire/read/part.js';
import type { Part } from '../../wire/types.js';
import { isObjectSchema, objectSchema } from './object-schema.js';

/** A keyword with which a schema could say something about an argument that is not its own. */
const OPEN_ENDED = /^(allOf|anyOf|oneOf|not|if|\$ref|propertyNames|patternProperties|m..Properties)$/;

interface FileArgument {
  name?: string;
  mediaType: string;
  text?: string;
  base64?: string;
  url?: string;
}

/** A skill's input as a tool's arguments: the data's own fields, and `text`, `files` and `data` where needed. */
export class ToolInput {
  readonly schema: JsonObject;
  /** The data's fields are arguments themselves, and not within `data`. */
  private readonly isSpread: boolean;
  private readonly extras: string[];
  /** Checks the arguments that are not the data, which the skill's own contract checks. */
  private readonly envelope: Contract | undefined;

  constructor(
    private readonly skill: Skill,
    limits: Limits,
  ) {
    const data = skill.input.schema;
    const { properties, required } = extrasOf(skill, limits);
    this.extras = Object.keys(properties);
    this.isSpread = data !== undefined && canSpread(data, this.extras, skill.input.isOptional);
    if (data && this.isSpread) {
      this.schema = withExtras(data, properties, required);
      this.envelope = this.extras.length > 0 ? contractOf(objectSchema(properties, required)) : undefined;
      return;
    }
    if (data && !skill.input.isOptional) required.push('data');
    const $defs: JsonObject = {};
    const wrapped = data ? { data: embedSchema(data, $defs), ...properties } : properties;
    this.schema = objectSchema(wrapped, required, $defs);
    this.envelope = contractOf(objectSchema(data ? { data: true, ...properties } : properties, required));
  }

  /** The message that the arguments stand for. Throws if those that are not the data are wrong. */
  async toParts(args: JsonObject): Promise<Part[]> {
    const { data, text, files = [] } = await this.split(args);
    const parts: Part[] = data === undefined ? [] : [{ data }];
    if (typeof text === 'string') parts.push({ text });
    for (const [index, file] of (files as unknown as FileArgument[]).entries())
      parts.push(filePart(file, index));
    return parts.length > 0 ? parts : [{ text: '' }];
  }

  /** Where a place in the data is among the arguments. */
  pointerTo(inData: string): string {
    return this.isSpread || !this.skill.input.schema ? inData : `/data${inData}`;
  }

  private async split(args: JsonObject): Promise<Partial<Record<string, JsonValue>>> {
    const entries = Object.entries(args);
    const isData = ([name]: [string, JsonValue]): boolean => this.isSpread && !this.extras.includes(name);
    // Models write null for an argument that they do not use.
    const isGiven = ([name, value]: [string, JsonValue]): boolean =>
      value !== null || !this.extras.includes(name);
    const others = Object.fromEntries(entries.filter((entry) => !isData(entry) && isGiven(entry)));
    const verdict = await this.envelope?.parse(others);
    if (verdict && !verdict.ok) throw rejection(verdict.problems);
    const fields = entries.filter(isData);
    const hasData = this.isSpread && (fields.length > 0 || !this.skill.input.isOptional);
    return hasData ? { ...others, data: Object.fromEntries(fields) } : others;
  }
}

function contractOf(schema: JsonObject): Contract {
  return contractFor(fromJsonSchema(schema));
}

function extrasOf(
  { definition, takesText }: Skill,
  limits: Limits,
): { properties: JsonObject; required: string[] } {
  const { data, files } = definition.input;
  const properties: JsonObject = {};
  const required: string[] = [];
  // A handler that takes only its task can read the message there.
  if (takesText || (!data && !files && definition.parameters.some(({ source }) => source === 'task')))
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
    !Object.keys(data).some((keyword) => OPEN_ENDED.test(keyword)) &&
    !JSON.stringify(data).includes('"$ref":"#"')
  );
}

function withExtras(data: JsonObject, extras: JsonObject, required: string[]): JsonObject {
  const schema: JsonObject = { ...data, properties: { ...(data.properties as JsonObject), ...extras } };
  if (required.length > 0) schema.required = [...listOf(data.required), ...required];
  return schema;
}

function listOf(value: JsonValue | undefined): JsonValue[] {
  return Array.isArray(value) ? value : [];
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
