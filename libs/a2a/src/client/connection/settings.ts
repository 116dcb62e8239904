import { type KnownOptions, checkKnown } from '../../platform/settings/known-options.js';
import { LONGEST_TIMER_MS } from '../../platform/settings/longest-timer.js';
import { isJsonObject, type JsonObject } from '../../wire/json.js';
import type { ConnectOptions } from '../options.js';
import { bindingNamed } from './endpoints.js';
import { displayUrl } from './http.js';

const DEFAULT_TIMEOUT_MS = 30_000;

const KNOWN: KnownOptions<ConnectOptions> = {
  url: true,
  card: true,
  endpoint: true,
  streaming: true,
  blocking: true,
  name: true,
  headers: true,
  timeoutMs: true,
  retryMs: true,
  trustedKeys: true,
  outbound: true,
};

/** A client's options, checked and with their defaults. */
export interface Settings extends Omit<ConnectOptions, 'card'> {
  name: string;
  card: JsonObject | URL | undefined;
  timeoutMs: number;
  retryMs: number;
}

export function readSettings(options: ConnectOptions): Settings {
  const { url, endpoint, timeoutMs = DEFAULT_TIMEOUT_MS, retryMs = 0 } = options;
  const owner = ownerOf(options.name);
  checkKnown(options, KNOWN, owner);
  checkKnown(endpoint, { url: true, protocolVersion: true, binding: true }, `the endpoint of ${owner}`);
  checkKnown(options.outbound, { allow: true, lookup: true }, `the outbound of ${owner}`);

  const card = readCardOption(options);
  const endpointUrl = endpoint && httpUrl(endpoint.url, options.name, 'endpoint.url');
  if (endpoint && !bindingNamed(endpoint.binding)) {
    throw new TypeError(`The endpoint.binding of ${owner} must be 'JSONRPC' or 'HTTP+JSON'.`);
  }
  const needsUrl = url !== undefined || !(card ?? endpoint);
  const agentUrl = needsUrl && typeof url !== 'function' ? httpUrl(url, options.name) : undefined;
  const address = agentUrl ?? (card instanceof URL ? card : endpointUrl);
  const cardName = isJsonObject(card) && typeof card.name === 'string' ? card.name : undefined;
  const name = options.name ?? (address ? displayUrl(address) : cardName);
  if (!name) {
    const lack = typeof url === 'function' ? 'url is a function' : 'card has no name';
    throw new TypeError(`An agent client whose ${lack} needs a name.`);
  }
  if (!(timeoutMs > 0 && timeoutMs <= LONGEST_TIMER_MS)) {
    throw new TypeError(`The timeoutMs of agent "${name}" must be from 1 to ${LONGEST_TIMER_MS}.`);
  }
  return { ...options, name, card, timeoutMs, retryMs };
}

function readCardOption({ card, name }: ConnectOptions): Settings['card'] {
  if (card === undefined) return undefined;
  if (typeof card === 'string' || card instanceof URL) return httpUrl(String(card), name, 'card');
  const json: unknown = JSON.parse(JSON.stringify(card));
  if (isJsonObject(json)) return json;
  throw new TypeError(`The card of ${ownerOf(name)} must be an agent card, or its URL.`);
}

export function httpUrl(text: string | undefined, name: string | undefined, option = 'url'): URL {
  const url = text !== undefined && URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return url;
  throw new TypeError(
    `The ${option} of ${ownerOf(name)} must start with http:// or https://, and credentials belong in headers.`,
  );
}

function ownerOf(name: string | undefined): string {
  return name ? `agent "${name}"` : 'an agent client';
}
