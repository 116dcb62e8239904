import { hash } from 'node:crypto';
import { headerItems } from '../../../wire/negotiate.js';
import type { HttpRequest, HttpResponse } from './exchange.js';

/** Cards, schemas and keys come from the app's code and options, so they change only at a restart. */
const STARTED = new Date().toUTCString();

export interface Document {
  body: string;
  contentType: string;
  etag: string;
}

export function documentOf(body: string, contentType: string): Document {
  return { body, contentType, etag: `"${hash('sha256', body, 'base64url')}"` };
}

const written = new WeakMap<object, Document>();

export function jsonDocument(value: object, mediaType = 'application/json'): Document {
  let document = written.get(value);
  if (!document) {
    document = documentOf(JSON.stringify(value), `${mediaType}; charset=utf-8`);
    written.set(value, document);
  }
  return document;
}

/** The document, or 304 if the caller has it (RFC 9110, section 13.2.2). */
export function conditionalResponse(
  request: HttpRequest,
  { body, contentType, etag }: Document,
  extra: Record<string, string>,
): HttpResponse {
  const headers = { etag, 'last-modified': STARTED, 'x-content-type-options': 'nosniff', ...extra };
  const tags = headerItems(request.headers['if-none-match']);
  // Only this process's own date counts: another replica, started later, may run other code.
  const unchanged =
    tags.length > 0
      ? tags.some((tag) => tag === '*' || tag === etag || tag === `W/${etag}`)
      : request.headers['if-modified-since'] === STARTED;
  return unchanged
    ? { status: 304, headers }
    : { status: 200, headers: { ...headers, 'content-type': contentType }, body };
}
