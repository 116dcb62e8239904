import { invalidParam } from '../errors.js';
import { isJsonObject } from '../json.js';
import type { Part } from '../types.js';
import { defined, Fields } from './fields.js';
import { isDataUrl, readBase64, readDataUrl } from './bytes.js';

/** In 0.3, data is an object. The official SDKs wrap any other value as `{ value }` and set this in the metadata. */
export const WRAPPED_DATA = 'data_part_compat';

type ContentForm = 'text' | 'data' | 'base64' | 'url' | 'dataUrl';

/** Every field that can hold a part's content, in either version. */
const FORMS = new Map<string, ContentForm>([
  ['text', 'text'],
  ['data', 'data'],
  ['raw', 'base64'],
  ['bytes', 'base64'],
  ['fileWithBytes', 'base64'],
  ['file_with_bytes', 'base64'],
  ['url', 'url'],
  ['uri', 'url'],
  ['fileWithUri', 'url'],
  ['file_with_uri', 'url'],
  ['dataUri', 'dataUrl'],
  ['data_uri', 'dataUrl'],
]);

interface ContentField {
  owner: Fields;
  name: string;
  form: ContentForm;
}

/** Checks a part of either protocol version and gives it as 1.0 JSON. `field` names it in errors. */
export function readPart(value: unknown, field: string): Part {
  const part = new Fields(value, field);
  const file = part.object('file');
  const { owner, name, form } = soleContent(part, file);
  const content = owner.json[name] ?? null;
  const described: Part = {
    filename: part.string('filename') ?? file?.string('name') ?? file?.string('filename'),
    mediaType: mediaTypeOf(part) ?? (file && mediaTypeOf(file)),
    metadata: part.struct('metadata'),
  };
  if (form === 'data') return defined(fromLegacyData({ data: content, ...described }));

  const at = owner.at(name);
  if (typeof content !== 'string') throw invalidParam(at, 'must be a string');
  if (form === 'text') return defined({ text: content, ...described });
  if (form === 'dataUrl' || isDataUrl(content)) {
    const { raw, mediaType } = readDataUrl(content, at);
    return defined({ raw, ...described, mediaType: described.mediaType ?? mediaType });
  }
  return defined(
    form === 'url' ? { url: content, ...described } : { raw: readBase64(content, at), ...described },
  );
}

function mediaTypeOf(fields: Fields): string | undefined {
  return fields.string('mediaType') ?? fields.string('mimeType');
}

/**
 * Serializers write `null` or `""` for the fields that a part does not use, yet these are also real
 * contents: null data, empty text, an empty file. So they count only where nothing else does.
 */
function soleContent(part: Fields, file: Fields | undefined): ContentField {
  const kind = kindOf(part);
  const full: ContentField[] = [];
  const blank: ContentField[] = [];
  for (const owner of file ? [part, file] : [part]) {
    for (const name in owner.json) {
      const form = FORMS.get(name);
      if (!form || (owner === file && kindFor(form) !== 'file')) continue;
      const value = owner.json[name];
      if (value === undefined) continue;
      if (value !== null && value !== '') full.push({ owner, name, form });
      else if (form === 'data' || (value === '' && (form === 'text' || form === 'base64'))) {
        if (!kind || kind === kindFor(form)) blank.push({ owner, name, form });
      }
    }
  }
  if (full.length > 1) {
    const names = full.map(({ name }) => name).join(' and ');
    throw invalidParam(part.path, `has more than one content (${names}): send each as a part of its own`);
  }
  const content = full[0] ?? blank.find(({ owner, name }) => owner.json[name] === '') ?? blank[0];
  if (!content) {
    const wanted = file || kind === 'file' ? 'file.bytes or file.uri' : (kind ?? 'text, data, raw or url');
    throw invalidParam(part.path, `has no content: give it ${wanted}`);
  }
  if (kind && kind !== kindFor(content.form)) {
    throw invalidParam(part.path, `is marked as a ${kind} part but holds ${content.name}`);
  }
  return content;
}

function kindOf(part: Fields): string | undefined {
  const name = part.get('kind') === undefined ? 'type' : 'kind';
  const kind = part.string(name);
  if (kind === undefined || kind === 'text' || kind === 'data' || kind === 'file') return kind;
  throw invalidParam(part.at(name), 'must be "text", "data" or "file"');
}

function kindFor(form: ContentForm): string {
  return form === 'text' || form === 'data' ? form : 'file';
}

/** Takes back what 0.3 could only say in a data part's metadata. */
function fromLegacyData(part: Part): Part {
  const { data, metadata } = part;
  if (!metadata) return part;
  if (typeof metadata.mimeType === 'string' && metadata.mimeType) part.mediaType ??= metadata.mimeType;
  if (metadata[WRAPPED_DATA] === true && isJsonObject(data) && data.value !== undefined) {
    const { [WRAPPED_DATA]: _flag, ...rest } = metadata;
    part.data = data.value;
    part.metadata = Object.keys(rest).length > 0 ? rest : undefined;
  }
  return part;
}
