import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import { conditionalResponse, type Document, documentOf } from './caching.js';
import type { HttpRequest, HttpResponse } from './exchange.js';

const MEDIA_TYPES: Record<string, string> = {
  '.html': 'text/html',
  '.js': 'text/javascript',
  '.css': 'text/css',
};

const HEADERS = {
  'cache-control': 'no-cache',
  'referrer-policy': 'no-referrer',
  'content-security-policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "connect-src 'self' data: blob:",
    "img-src 'self' data: blob:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ].join('; '),
};

const loaded = new Map<string, Document>();

export async function consolePage(request: HttpRequest): Promise<HttpResponse> {
  return pageResponse(request, await builtFile('index.html'));
}

export async function consoleAsset(request: HttpRequest): Promise<HttpResponse | undefined> {
  const { file = '' } = request.params;
  return ['console.js', 'console.css'].includes(file)
    ? pageResponse(request, await builtFile(file))
    : undefined;
}

/** Serves a part of a page that may load nothing from elsewhere, and that no other page may frame. */
export function pageResponse(request: HttpRequest, document: Document): HttpResponse {
  return conditionalResponse(request, document, HEADERS);
}

/** One of the files that `libs/console` builds. */
export async function builtFile(file: string): Promise<Document> {
  let document = loaded.get(file);
  if (!document) {
    const bytes = await readFile(new URL(`dist/console/${file}`, packageRoot()));
    document = documentOf(bytes, `${MEDIA_TYPES[extname(file)]}; charset=utf-8`);
    loaded.set(file, document);
  }
  return document;
}

/** This file is at one depth in the source and at another once compiled. */
function packageRoot(): URL {
  let folder = new URL('.', import.meta.url);
  while (!existsSync(new URL('package.json', folder))) {
    const parent = new URL('..', folder);
    if (parent.href === folder.href) break;
    folder = parent;
  }
  return folder;
}
