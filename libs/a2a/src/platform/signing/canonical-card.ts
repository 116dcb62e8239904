import stringify from 'safe-stable-stringify';
import { isJsonObject, type JsonObject, type JsonValue } from '../../wire/json.js';

/** The `REQUIRED` and `optional` fields, which stay even when they hold a default (spec 8.4.1). */
const ALWAYS_KEPT = new Set([
  'name',
  'description',
  'version',
  'documentationUrl',
  'iconUrl',
  'supportedInterfaces',
  'skills',
  'defaultInputModes',
  'defaultOutputModes',
  'provider.url',
  'provider.organization',
  'skills.id',
  'skills.name',
  'skills.description',
  'skills.tags',
  'capabilities.streaming',
  'capabilities.pushNotifications',
  'capabilities.extendedAgentCard',
]);
/** Free-form content, in which an empty value is a value like any other. */
const OPAQUE = /^capabilities\.extensions\.params$|\.flows\.\w+\.scopes$/;
const MAP = /^securitySchemes$|^(skills\.)?securityRequirements\.schemes$/;

/**
 * A card without its signatures, as RFC 8785 JSON. Each form is made from the raw JSON and not through the
 * SDK's codec, which would drop the fields it does not know and so leave them unsigned.
 */
export interface CanonicalCard {
  /** Everything. */
  exact: string;
  /** What the spec signs: no protobuf defaults. */
  spec: string;
  /** What the official SDK signs: no empty value at any depth either, in schemas and security requirements too. */
  sdk: string;
}

export function canonicalCard(signed: JsonObject): CanonicalCard {
  const { signatures: _, ...card } = signed;
  const spec = withoutDefaults(card, '');
  return { exact: stringify(card), spec: stringify(spec), sdk: stringify(withoutEmpties(spec) ?? {}) };
}

function withoutDefaults(value: JsonValue, path: string): JsonValue {
  if (OPAQUE.test(path)) return value;
  if (Array.isArray(value)) return value.map((item) => withoutDefaults(item, path));
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, field]) => {
      const at = path ? `${path}.${key}` : key;
      return isDefault(field, at) ? [] : [[key, withoutDefaults(field, at)]];
    }),
  );
}

function isDefault(value: JsonValue, path: string): boolean {
  if (value === null) return true;
  if (ALWAYS_KEPT.has(path)) return false;
  if (isJsonObject(value)) return MAP.test(path) && Object.keys(value).length === 0;
  return value === '' || value === false || (Array.isArray(value) && value.length === 0);
}

function withoutEmpties(value: JsonValue): JsonValue {
  if (Array.isArray(value)) {
    const items = value.map(withoutEmpties).filter((item) => item !== null);
    return items.length > 0 ? items : null;
  }
  if (!isJsonObject(value)) return value === '' ? null : value;
  const entries = Object.entries(value)
    .map(([key, field]) => [key, withoutEmpties(field)] as const)
    .filter(([, field]) => field !== null);
  return entries.length > 0 ? Object.fromEntries(entries) : null;
}
