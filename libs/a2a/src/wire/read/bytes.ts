import { invalidParam } from '../errors.js';

/** Takes base64 in either alphabet, padded or not, wrapped or not, and gives the standard form. */
export function readBase64(text: string, field: string): string {
  // Nearly all text is in the standard form, which two native passes show. It is then kept, and not held twice.
  if (text.length % 4 === 0 && Buffer.from(text, 'base64').toString('base64') === text) return text;
  const padding = text.indexOf('=');
  const digits = padding < 0 ? text : text.slice(0, padding);
  if (
    /[^\w+/\t\n\r -]/.test(digits) ||
    !/^(=\s*){0,2}$/.test(text.slice(digits.length)) ||
    countDigits(digits) % 4 === 1
  ) {
    throw invalidParam(field, 'is not valid base64');
  }
  // Node's decoder takes both alphabets and skips white space.
  return Buffer.from(digits, 'base64').toString('base64');
}

function countDigits(text: string): number {
  let count = 0;
  for (let at = 0; at < text.length; at++) if (text.charCodeAt(at) > 0x20) count++;
  return count;
}

export function isDataUrl(text: string): boolean {
  return /^data:/i.test(text);
}

/**
 * The file in a `data:` URL (RFC 2397). It is split by hand because it can be megabytes long, and a URL
 * parser would cut it short at a `#`.
 */
export function readDataUrl(url: string, field: string): { raw: string; mediaType: string } {
  const comma = url.indexOf(',');
  if (!isDataUrl(url) || comma < 0) {
    throw invalidParam(field, 'must be a data: URL, such as data:text/plain;base64,aGk=');
  }
  const header = url.slice('data:'.length, comma).trim();
  const type = header.replace(/; ?base64$/i, '');
  const bytes = percentDecode(url.slice(comma + 1));
  return {
    raw: type === header ? bytes.toString('base64') : readBase64(bytes.toString('latin1'), field),
    mediaType: type === '' || type.startsWith(';') ? `text/plain${type}` : type,
  };
}

/** To bytes, which need not be UTF-8. */
function percentDecode(text: string): Buffer {
  const bytes = Buffer.from(text);
  if (!text.includes('%')) return bytes;
  let length = 0;
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at] ?? 0;
    const high = byte === 0x25 ? hexDigit(bytes[at + 1]) : NaN;
    const escaped = Number.isNaN(high) ? NaN : high * 16 + hexDigit(bytes[at + 2]);
    bytes[length++] = Number.isNaN(escaped) ? byte : escaped;
    if (!Number.isNaN(escaped)) at += 2;
  }
  return bytes.subarray(0, length);
}

const HEX_DIGITS = Float32Array.from({ length: 256 }, (_, code) => parseInt(String.fromCharCode(code), 16));

function hexDigit(code = 0): number {
  return HEX_DIGITS[code] ?? NaN;
}
