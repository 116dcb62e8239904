import { isUtf8 } from 'node:buffer';
import type { ContentBlock } from '@modelcontextprotocol/server';
import { essenceOf, isJsonMediaType, OCTET_STREAM } from '../../../content/media-type.js';
import type { Part } from '../../../wire/types.js';

/** The images that models take. A client fails the whole turn over one of another type. */
const IMAGE = /^image\/(png|jpeg|gif|webp)$/;

/** Parts as a tool's content. Data becomes its JSON, for the clients that read only text. */
export function contentBlocks(parts: readonly Part[], taskId: string): ContentBlock[] {
  const blocks: ContentBlock[] = [];
  let json: string | undefined;
  for (const [index, part] of parts.entries()) {
    const { text, data } = part;
    // A skill adds this copy of its data for callers that sent none.
    if (text !== undefined && text === json) continue;
    json = data === undefined ? undefined : JSON.stringify(data);
    const words = text ?? json;
    if (words === undefined) blocks.push(fileBlock(part, `a2a://tasks/${taskId}/${index}`));
    else if (words) blocks.push({ type: 'text', text: words });
  }
  return blocks;
}

function fileBlock({ raw = '', url, filename, mediaType }: Part, place: string): ContentBlock {
  const mimeType = mediaType ?? OCTET_STREAM;
  if (url !== undefined) return { type: 'resource_link', uri: url, name: filename ?? 'file', mimeType };
  const essence = essenceOf(mimeType) ?? '';
  if (IMAGE.test(essence)) return { type: 'image', data: raw, mimeType: essence };
  if (essence.startsWith('audio/')) return { type: 'audio', data: raw, mimeType };
  const uri = `${place}/${encodeURIComponent(Buffer.from(filename ?? 'file').toString())}`;
  const bytes = (essence.startsWith('text/') || isJsonMediaType(essence)) && Buffer.from(raw, 'base64');
  const content = bytes && isUtf8(bytes) ? { text: bytes.toString() } : { blob: raw };
  return { type: 'resource', resource: { uri, mimeType, ...content } };
}
