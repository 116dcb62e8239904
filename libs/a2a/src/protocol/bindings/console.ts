import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { conditionalResponse, type Document, documentOf } from './caching.js';
import type { HttpRequest, HttpResponse } from './exchange.js';

const ASSETS = new Map([
  ['console.js', 'text/javascript'],
  ['console.css', 'text/css'],
]);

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

export function consolePage(request: HttpRequest): Promise<HttpResponse> {
  return serve(request, 'index.html', 'text/html');
}

export async function consoleAsset(request: HttpRequest): Promise<HttpResponse | undefined> {
  const { file = '' } = request.params;
  const mediaType = ASSETS.get(file);
  return mediaType ? serve(request, file, mediaType) : undefined;
}

async function serve(request: HttpRequest, file: string, mediaType: string): Promise<HttpResponse> {
  let document = loaded.get(file);
  if (!document) {
    const bytes = await readFile(new URL(`dist/console/${file}`, packageRoot()));
    document = documentOf(bytes, `${mediaType}; charset=utf-8`);
    loaded.set(file, document);
  }
  return conditionalResponse(request, document, HEADERS);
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
