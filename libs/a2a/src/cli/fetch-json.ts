import { CliError, reasonOf } from './output.js';

/** The user's `--header`s, and the one origin that may see them. */
export interface Credentials {
  origin: string;
  headers: [name: string, value: string][];
}

const TIMEOUT_MS = 30_000;
const MAX_REDIRECTS = 5;

export class HttpStatusError extends CliError {
  constructor(
    url: URL,
    readonly status: number,
  ) {
    const hint = status === 401 || status === 403 ? ' Give credentials with --header.' : '';
    super(`${url.href} answered HTTP ${status}.${hint}`);
  }
}

export async function fetchJson(
  start: URL,
  credentials?: Credentials,
  body?: object,
): Promise<{ json: unknown; url: URL }> {
  const { bytes, url } = await fetchBytes(start, credentials, body);
  return { json: parseJson(bytes, url.href), url };
}

/** Follows redirects itself, because `fetch` would carry a header such as `X-Api-Key` to another origin. */
export async function fetchBytes(
  start: URL,
  credentials?: Credentials,
  body?: object,
): Promise<{ bytes: Uint8Array; url: URL }> {
  let url = start;
  for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
    const { response, bytes } = await request(url, credentials, body);
    const location = response.headers.get('location');
    if (response.ok) return { bytes, url };
    if (response.status >= 400 || !location) throw new HttpStatusError(url, response.status);
    url = new URL(location, url);
  }
  throw new CliError(`${start.href} redirects more than ${MAX_REDIRECTS} times.`);
}

async function request(url: URL, credentials?: Credentials, body?: object) {
  if (!/^https?:$/.test(url.protocol)) throw new CliError(`${url.href} is not an http or https URL.`);
  const headers = new Headers(url.origin === credentials?.origin ? credentials.headers : []);
  headers.set('Accept', 'application/json, */*');
  if (body) headers.set('Content-Type', 'application/json');
  if (!headers.has('A2A-Version')) headers.set('A2A-Version', '1.0');
  try {
    const response = await fetch(url, {
      ...(body && { method: 'POST', body: JSON.stringify(body) }),
      headers,
      redirect: 'manual',
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    return { response, bytes: new Uint8Array(await response.arrayBuffer()) };
  } catch (error) {
    throw new CliError(`Cannot fetch ${url.href}: ${reasonOf(error)}.`);
  }
}

export function parseJson(bytes: Uint8Array, source: string): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(bytes));
  } catch (error) {
    throw new CliError(`${source} is not JSON in UTF-8: ${reasonOf(error)}.`);
  }
}
