import { invalidParam } from '../errors.js';
import { defined, type Fields } from './fields.js';
import type { PushConfig } from '../types.js';

const MAX_LENGTH = 8192;

/** A webhook of either version, without its task. */
export function readPushConfig(config: Fields): PushConfig {
  const authentication = config.object('authentication');
  return defined({
    id: config.id('id'),
    url: readUrl(config),
    token: headerValue(config, 'token'),
    authentication: authentication && readAuthentication(authentication),
  });
}

function readUrl(config: Fields): string {
  const url = config.string('url') ?? config.missing('url');
  if (url.length > MAX_LENGTH || !/^https?:\/\/[^\p{Cc}\p{Cs}]+$/iu.test(url) || !URL.canParse(url)) {
    throw invalidParam(config.at('url'), `must be an http or https URL of at most ${MAX_LENGTH} characters`);
  }
  return url;
}

function readAuthentication(authentication: Fields): PushConfig['authentication'] {
  // 0.3 lists schemes but has one credential, which can only be for the first.
  const name = authentication.get('schemes') === undefined ? 'scheme' : 'schemes';
  const scheme = authentication.string('scheme') ?? authentication.strings('schemes')?.[0];
  const credentials = headerValue(authentication, 'credentials');
  if (!scheme && !credentials) return undefined;
  if (!scheme || !/^[\w!#$%&'*+.^`|~-]{1,100}$/.test(scheme)) {
    throw invalidParam(authentication.at(name), 'must name an HTTP authentication scheme, such as "Bearer"');
  }
  return defined({ scheme, credentials });
}

function headerValue(fields: Fields, name: string): string | undefined {
  const value = fields.string(name);
  if (value !== undefined && (value.length > MAX_LENGTH || /[^ -~]/.test(value))) {
    throw invalidParam(
      fields.at(name),
      `goes into an HTTP header, so it must be at most ${MAX_LENGTH} printable ASCII characters`,
    );
  }
  return value;
}
