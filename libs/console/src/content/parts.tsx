import type { ReactNode } from 'react';
import { isJsonObject, type JsonValue } from '../../../a2a/src/wire/json.js';
import type { Part } from '../../../a2a/src/wire/types.js';
import { sizeInWords } from './size.js';
import { DataView } from './data-view.js';

/** Files come first, since text and data may run on for pages. */
export function Parts({ parts, between = '' }: { parts: readonly Part[]; between?: string }): ReactNode {
  const blocks = joinChunks(parts, between).toSorted((a, b) => Number(!a.file) - Number(!b.file));
  return blocks.map(({ text, values, file }, index) => (
    <div key={index} className="part">
      {text && <p className="text">{text}</p>}
      {values && <DataView value={values.length === 1 ? (values[0] ?? null) : values} />}
      {file && <FileLink part={file} />}
    </div>
  ));
}

interface Block {
  text?: string;
  values?: JsonValue[];
  file?: Part;
}

/** A stream's text reads as one paragraph, and its objects as the rows of one table. */
function joinChunks(parts: readonly Part[], between: string): Block[] {
  const blocks: Block[] = [];
  for (const part of parts) {
    const last = blocks.at(-1);
    if (part.text !== undefined) {
      if (last?.text) last.text += between + part.text;
      else if (part.text) blocks.push({ text: part.text });
    } else if (part.data === undefined) blocks.push({ file: part });
    else if (isJsonObject(part.data) && isJsonObject(last?.values?.[0])) last.values.push(part.data);
    else blocks.push({ values: [part.data] });
  }
  return blocks;
}

/** A list of messages may leave out the bytes of their files. */
function FileLink({ part: { raw, url = '', filename, mediaType } }: { part: Part }): ReactNode {
  const name = filename ?? 'file';
  const size = !raw ? '' : sizeInWords(Math.floor((raw.replace(/=?=$/, '').length * 3) / 4));
  return (
    <div className="file">
      <span className="file-name">
        {name} <span className="hint">{[mediaType, size].filter(Boolean).join(' · ')}</span>
      </span>
      {raw ? (
        <button
          type="button"
          className="small"
          aria-label={`Download ${name}`}
          onClick={() => save(raw, name)}
        >
          Download
        </button>
      ) : /^https?:\/\//i.test(url) ? (
        <a
          className="button small"
          aria-label={`Download ${name}`}
          href={url}
          title={url}
          target="_blank"
          rel="noreferrer"
        >
          Download
        </a>
      ) : (
        <code>{url}</code>
      )}
    </div>
  );
}

function save(base64: string, name: string): void {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  // A blob has this page's origin, so it must never have a type that a browser would render.
  const href = URL.createObjectURL(new Blob([bytes], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
