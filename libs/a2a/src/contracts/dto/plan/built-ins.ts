import { format } from '@cfworker/json-schema';
import type { JsonObject, JsonValue } from '../../../wire/json.js';
import { asPublished, enumValues, isPrimitive, primitives } from '../../json-schema/index.js';

export type TypeName = 'string' | 'integer' | 'number' | 'boolean' | 'date' | 'array' | 'object';

/** What one of class-validator's own constraints means in JSON Schema. */
export interface BuiltIn {
  /** The only type that can pass. */
  type?: TypeName;
  /** Absent where JSON Schema cannot say it. */
  keywords?: JsonObject;
  /** In place of a message of class-validator's that would tell a caller little. */
  message?: string;
  /** Closes a gap where class-validator lets through what the keywords refuse. */
  also?: (value: never) => boolean;
  /** Whether it rightly passes values that its `format` refuses, so that no result can be promised to have it. */
  exceedsFormat?: boolean;
}

const STRING_CHECKS = `IsFirebasePushId isAscii isBase32 isBase58 isBase64 isBIC isBooleanString isBtcAddress
  isByteLength isCreditCard isCurrency isDataURI isDateString isDecimal isEAN isEthereumAddress isFqdn isFullWidth
  isHalfWidth isHash isHexadecimal isHexColor isHSL isIBAN isIdentityCard isIsbn isIsin isISO31661Alpha2
  isISO31661Alpha3 isISO31661Numeric isISO4217CurrencyCode isISO6391 isIso8601 isISRC isISSN isJson isJwt isLatLong
  isLocale isLowercase isMacAddress isMagnetURI isMilitaryTime isMimeType isMobilePhone isMongoId isMultibyte
  isNumberString isOctal isPassportNumber isPhoneNumber isPort isPostalCode isRgbColor isSemVer isStrongPassword
  isSurrogatePair isTaxId isTimeZone isUppercase isVariableWidth`.split(/\s+/);

const only = (type: TypeName, keywords?: JsonObject): BuiltIn => ({ type, keywords });

const literally = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

const beyond = (format: string): BuiltIn => ({ ...only('string', { format }), exceedsFormat: true });

const bound = (keyword: string, limit: number): BuiltIn =>
  only('number', Number.isFinite(limit) ? { [keyword]: limit } : {});

function among(values: JsonValue[]): BuiltIn {
  return values.length === 0 ? {} : { keywords: { enum: values }, also: (value) => values.includes(value) };
}

function length(min: number | undefined, max: number | undefined): BuiltIn {
  if (max === undefined || !Number.isFinite(max)) return only('string', min ? { minLength: min } : {});
  return {
    ...only('string', { ...(min ? { minLength: min } : {}), maxLength: max }),
    // class-validator does not count an emoji's variation selector, and JSON Schema does.
    also: (value: string) => value.length <= max || Array.from(value).length <= max,
  };
}

function matches(pattern: RegExp | string, modifiers?: string): BuiltIn {
  const expression = typeof pattern === 'string' ? new RegExp(pattern, modifiers) : pattern;
  const published = asPublished(expression);
  const message = `must match ${String(expression)}`;
  if (!published) return { type: 'string', message };
  return {
    ...only('string', { pattern: published.source }),
    message,
    also: (value: string) => published.test(value),
  };
}

/** A limit given as a function moves, so it cannot be published. */
function dateLimit(limit: unknown, side: string, otherwise: string): BuiltIn {
  return limit instanceof Date
    ? { type: 'date', message: `must not be ${side} ${limit.toJSON()}` }
    : { ...only('date', {}), message: otherwise };
}

const inEnglish = (pattern: string, locale = 'en-US'): BuiltIn =>
  only('string', locale === 'en-US' ? { pattern } : undefined);

const BUILT_INS: Record<string, (...constraints: never[]) => BuiltIn> = {
  ...Object.fromEntries(STRING_CHECKS.map((name) => [name, () => only('string')])),
  isString: () => only('string', {}),
  minLength: (min: number) => length(min, undefined),
  maxLength: (max: number) => length(undefined, max),
  isLength: length,
  matches,
  contains: (seed: string) => only('string', { pattern: literally(seed) }),
  notContains: (seed: string) => only('string', { not: { type: 'string', pattern: literally(seed) } }),
  isAlpha: (locale?: string) => inEnglish('^[A-Za-z]+$', locale),
  isAlphanumeric: (locale?: string) => inEnglish('^[0-9A-Za-z]+$', locale),
  // It passes josé@example.com, and a quoted name.
  isEmail: (options?: { allow_display_name?: boolean; require_display_name?: boolean }) =>
    options?.allow_display_name || options?.require_display_name ? only('string') : beyond('email'),
  isUuid: () => only('string', { format: 'uuid' }),
  // It passes /wiki/Köln, and a query with `|` or `[`.
  isUrl: (options?: { require_protocol?: boolean }) =>
    options?.require_protocol ? beyond('uri') : only('string'),
  // It passes fe80::1%eth0.
  isIp: (version?: string | number) =>
    String(version) === '6'
      ? beyond('ipv6')
      : only('string', version ? { format: `ipv${version}` } : undefined),
  // class-validator passes 30 February.
  isRFC3339: () => ({ ...only('string', { format: 'date-time' }), also: format['date-time'] }),

  isInt: () => only('integer', {}),
  isNumber: ({ maxDecimalPlaces: places }: { maxDecimalPlaces?: number } = {}) =>
    places === undefined
      ? { ...only('number', {}), message: 'must be a finite number' }
      : { type: 'number', message: `must have at most ${places} decimal places` },
  min: (limit: number) => bound('minimum', limit),
  max: (limit: number) => bound('maximum', limit),
  isPositive: () => bound('exclusiveMinimum', 0),
  isNegative: () => bound('exclusiveMaximum', 0),
  isDivisibleBy: (divisor: number) =>
    only('number', Number.isInteger(divisor) && divisor > 0 ? { multipleOf: divisor } : undefined),
  isLatitude: () => ({}),
  isLongitude: () => ({}),
  isBoolean: () => only('boolean', {}),

  isDate: () => only('date', {}),
  minDate: (limit: unknown) => dateLimit(limit, 'before', 'is too early'),
  maxDate: (limit: unknown) => dateLimit(limit, 'after', 'is too late'),

  isArray: () => only('array', {}),
  arrayNotEmpty: () => only('array', { minItems: 1 }),
  arrayMinSize: (minItems: number) => only('array', { minItems }),
  arrayMaxSize: (maxItems: number) => only('array', { maxItems }),
  arrayUnique: () => ({ ...only('array', { uniqueItems: true }), message: 'must not hold an item twice' }),
  arrayContains: (values: unknown) => {
    const allOf = primitives(values).map((value) => ({ contains: { const: value } }));
    return only('array', allOf.length > 0 ? { allOf } : {});
  },
  arrayNotContains: (values: unknown) => {
    const banned = primitives(values);
    return only('array', banned.length > 0 ? { not: { type: 'array', contains: { enum: banned } } } : {});
  },
  isObject: () => only('object', {}),
  isNotEmptyObject: () => only('object', { minProperties: 1 }),
  isInstance: () => ({ keywords: {} }),

  isEnum: (entity: Record<string, unknown>) => among(enumValues(entity)),
  isIn: (values: unknown) => among(primitives(values)),
  equals: (value: unknown) => among(primitives([value])),
  isNotIn: (values: unknown) =>
    primitives(values).length > 0 ? { keywords: { not: { enum: primitives(values) } } } : {},
  notEquals: (value: unknown) => (isPrimitive(value) ? { keywords: { not: { const: value } } } : {}),
  isEmpty: () => ({ keywords: { enum: ['', null] } }),
  isNotEmpty: () => ({ keywords: { minLength: 1 } }),
  isDefined: () => ({ keywords: {} }),
};

/** Gives the meaning of the constraint of this name for its parameters. */
export function builtInNamed(name: string): ((...parameters: never[]) => BuiltIn) | undefined {
  return Object.hasOwn(BUILT_INS, name) ? BUILT_INS[name] : undefined;
}
