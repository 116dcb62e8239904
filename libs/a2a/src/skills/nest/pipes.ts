import {
  DefaultValuePipe,
  ParseArrayPipe,
  ParseBoolPipe,
  ParseDatePipe,
  ParseEnumPipe,
  ParseFloatPipe,
  ParseIntPipe,
  ParseUUIDPipe,
  ValidationPipe,
  type ArgumentMetadata,
  type PipeTransform,
  type Type,
  type ValidationError,
} from '@nestjs/common';
import { enumValues, type RouteValidation } from '../../contracts/index.js';
import type { JsonObject } from '../../wire/json.js';

/** What Nest's own pipes tell of the parameter that they are on. */
export interface PipeFacts {
  /** The type that they make of it, as a class or as `[Class]`. */
  type?: unknown;
  /** Or as JSON Schema. */
  schema?: JsonObject;
  /** Whether they refuse a missing value. */
  isRequired: boolean;
  initial?: unknown;
  /** What they split a list at. */
  separator?: string;
  validation?: RouteValidation;
}

/** The protected members of those pipes. */
interface PipeSettings {
  options?: { optional?: boolean; items?: unknown; separator?: string };
  enumType?: Record<string, unknown>;
  defaultValue?: unknown;
  expectedType?: unknown;
  validatorOptions?: RouteValidation;
  isDetailedOutputDisabled?: boolean;
}

const PARSERS: [Type, JsonObject][] = [
  [ParseIntPipe, { type: 'integer' }],
  [ParseFloatPipe, { type: 'number' }],
  [ParseBoolPipe, { type: 'boolean' }],
  [ParseUUIDPipe, { type: 'string', format: 'uuid' }],
  [ParseDatePipe, { type: 'string', format: 'date-time' }],
];

export function readPipes(pipes: unknown[]): PipeFacts {
  const facts: PipeFacts = { isRequired: false };
  let hasDefault = false;
  for (const pipe of pipes) {
    const { options, enumType, defaultValue, expectedType, validatorOptions } = Object(pipe) as PipeSettings;
    const schema =
      pipe instanceof ParseEnumPipe
        ? enumSchema(enumType)
        : PARSERS.find(([type]) => pipe instanceof type)?.[1];
    if (schema) facts.schema = schema;
    if (schema || pipe instanceof ParseArrayPipe) facts.isRequired ||= !hasDefault && !options?.optional;
    if (pipe instanceof ParseArrayPipe) {
      facts.type = options?.items ? [options.items] : Array;
      facts.separator = options?.separator ?? ',';
    }
    if (pipe instanceof DefaultValuePipe) [hasDefault, facts.initial] = [true, defaultValue];
    if (pipe instanceof ValidationPipe) {
      facts.type = expectedType ?? facts.type;
      facts.validation = { ...facts.validation, ...validatorOptions };
    }
  }
  return facts;
}

function enumSchema(enumType: Record<string, unknown> = {}): JsonObject {
  const values = enumValues(enumType);
  return { ...(values.every((value) => typeof value === 'string') && { type: 'string' }), enum: values };
}

/** Has Nest 12's upload interceptors remove the files that they stored, as its own router does. */
export function markRejectedByPipes(request: object): void {
  Reflect.set(request, Symbol.for('nestjs:rejected-by-pipes'), true);
}

/** Why a `ValidationPipe` has refused a value, field by field, which its exception need not tell. */
export async function validationErrors(
  pipe: PipeTransform,
  value: unknown,
  metadata: ArgumentMetadata,
): Promise<ValidationError[]> {
  if (!(pipe instanceof ValidationPipe) || (pipe as unknown as PipeSettings).isDetailedOutputDisabled)
    return [];
  let found: ValidationError[] = [];
  const exceptionFactory = (errors: ValidationError[]): unknown => (found = errors);
  const twin = Object.create(pipe, { exceptionFactory: { value: exceptionFactory } }) as ValidationPipe;
  await (async () => twin.transform(value, metadata))().catch(() => undefined);
  return found;
}
