import type { AgentCard, SecurityScheme } from '../../../../a2a/src/wire/card.js';
import { MEDIA_TYPE_SCHEMAS } from '../../../../a2a/src/wire/extensions/media-type-schemas.js';
import { STRUCTURED_INPUT } from '../../../../a2a/src/wire/extensions/structured-input.js';
import type { Connection } from './rpc.js';

/** What was typed, by the key of its field. */
export type Secrets = ReadonlyMap<string, string>;

export interface CredentialField {
  key: string;
  label: string;
  hint: string;
  /** Absent for a cookie or a client certificate, which the browser sends itself. */
  place?: (secret: string) => { header?: [string, string]; query?: [string, string] };
}

const ANY_HEADER: CredentialField = {
  key: 'header',
  label: 'Header',
  hint: 'Any other header, as Name: value',
  place: (line) => {
    const [name = '', ...value] = line.split(':');
    return { header: [name.trim(), value.join(':').trim()] };
  },
};

export function credentialFields(card: AgentCard | undefined): CredentialField[] {
  const schemes = Object.entries(card?.securitySchemes ?? {});
  return [
    ...schemes.map(([name, scheme]) => ({ key: `scheme:${name}`, label: name, ...fieldOf(scheme) })),
    ANY_HEADER,
  ];
}

function fieldOf(scheme: SecurityScheme): Pick<CredentialField, 'hint' | 'place'> {
  const key = scheme.apiKeySecurityScheme;
  if (scheme.mtlsSecurityScheme) return { hint: 'A client certificate, which the browser presents' };
  if (key?.location === 'cookie') return { hint: `The cookie ${key.name}, which the browser sends` };
  if (key) {
    return {
      hint: `API key, sent as ${key.name}`,
      place: (secret) => ({ [key.location]: [key.name, secret] }),
    };
  }
  const name = scheme.httpAuthSecurityScheme?.scheme.replace(/^bearer$/i, 'Bearer') ?? 'Bearer';
  if (name.toLowerCase() === 'basic') {
    const encode = (text: string): string => btoa(String.fromCharCode(...new TextEncoder().encode(text)));
    return {
      hint: 'user:password',
      place: (pair) => ({ header: ['Authorization', `Basic ${encode(pair)}`] }),
    };
  }
  return {
    hint: `${name} token`,
    place: (token) => {
      const pastedWhole = token.toLowerCase().startsWith(`${name.toLowerCase()} `);
      return { header: ['Authorization', pastedWhole ? token : `${name} ${token}`] };
    },
  };
}

export function connect(endpoint: string, card: AgentCard | undefined, secrets: Secrets): Connection {
  const url = new URL(endpoint);
  const headers: Connection['headers'] = [];
  for (const { key, place } of credentialFields(card)) {
    const secret = secrets.get(key);
    const { header, query } = secret && place ? place(secret) : {};
    if (header) headers.push(header);
    if (query) url.searchParams.set(...query);
  }
  const extensions = (card?.capabilities.extensions ?? [])
    .filter(({ uri, required }) => required || uri === STRUCTURED_INPUT || uri === MEDIA_TYPE_SCHEMAS)
    .map(({ uri }) => uri);
  if (extensions.length > 0) headers.push(['A2A-Extensions', extensions.join(', ')]);
  return { url: url.href, headers };
}
