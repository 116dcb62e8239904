import { MIMEType } from 'node:util';

/** What a file with no media type counts as. */
export const OCTET_STREAM = 'application/octet-stream';

export function parseMediaType(mediaType: string | undefined): MIMEType | undefined {
  if (!mediaType) return undefined;
  try {
    return new MIMEType(mediaType);
  } catch {
    return undefined;
  }
}

/** The lower-case `type/subtype`, or `undefined` if the media type is absent or malformed. */
export function essenceOf(mediaType: string | undefined): string | undefined {
  return parseMediaType(mediaType)?.essence;
}

/** Whether a pattern such as `text/csv` or `image/*` matches. A malformed type matches only the full wildcard. */
export function accepts(patterns: readonly string[], mediaType: string | undefined): boolean {
  const type = parseMediaType(mediaType || OCTET_STREAM);
  return patterns.some((text) => {
    const pattern = text === '*' ? '*/*' : essenceOf(text);
    return (
      pattern === '*/*' || (type !== undefined && (pattern === type.essence || pattern === `${type.type}/*`))
    );
  });
}

/** A JSON media type as the WHATWG defines it: `application/json`, `text/json` or any `+json`. */
export function isJsonMediaType(mediaType: string | undefined): boolean {
  return /^(application|text)\/json$|\+json$/.test(essenceOf(mediaType) ?? '');
}
