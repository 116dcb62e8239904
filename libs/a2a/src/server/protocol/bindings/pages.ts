import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import { conditionalResponse, type Document, documentOf } from './caching.js';
import { readRoutes, type HttpRequest, type HttpRoute } from './exchange.js';

const MEDIA_TYPES: Record<string, string> = {
  '.html': 'text/html',
  '.js': 'text/javascript',
  '.css': 'text/css',
};

/** A page may load nothing from elsewhere, and no other page may frame it. */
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

/**
 * The routes of a page that `libs/console` builds, at a path that ends in `folder`. The page's links are relative,
 * so that it works under any prefix that a proxy adds.
 */
export function pageRoutes(name: 'console' | 'dashboard', template: string, folder: string): HttpRoute[] {
  const serve = (file: string) => async (request: HttpRequest) =>
    conditionalResponse(request, await builtFile(file, folder), HEADERS);
  return [
    ...readRoutes(template, serve(name === 'console' ? 'index.html' : 'dashboard.html')),
    ...readRoutes(`${template}/`, async () => ({ status: 308, headers: { location: `../${folder}` } })),
    ...[`${name}.js`, `${name}.css`].flatMap((file) => readRoutes(`${template}/${file}`, serve(file))),
  ];
}

async function builtFile(file: string, folder: string): Promise<Document> {
  let document = loaded.get(`${folder}/${file}`);
  if (!document) {
    const text = await readFile(new URL(`dist/console/${file}`, packageRoot()), 'utf8');
    const body = file.endsWith('.html') ? text.replaceAll('{folder}', folder) : text;
    document = documentOf(body, `${MEDIA_TYPES[extname(file)]}; charset=utf-8`);
    loaded.set(`${folder}/${file}`, document);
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
