import {
  swaggerContractOf,
  swaggerSchemaOf,
  type Contract,
  type Schema,
  type RouteValidation,
} from '../../contracts/index.js';
import type { JsonObject } from '../../wire/json.js';
import { holdersOf, listedOn, type Target } from '../nest/index.js';

// What Swagger's decorators leave on a route. It is read by its keys, since `@nestjs/swagger` is no dependency.

const SEPARATORS: Partial<Record<string, string>> = { spaceDelimited: ' ', pipeDelimited: '|' };

/** An `@ApiParam`, `@ApiQuery`, `@ApiHeader` or `@ApiBody`. */
export interface ApiParameter {
  in: string;
  /** Absent for the whole query or body. */
  name: string | undefined;
  isRequired: boolean;
  /** What stands between the items of a list, where its name is not repeated. */
  separator: string | undefined;
  schemaFor: (validation: RouteValidation | undefined) => JsonObject;
}

function read<T>(key: string, holder: object): T | undefined {
  return Reflect.getMetadata(`swagger/${key}`, holder) as T | undefined;
}

const modelsOf = (target: Target): unknown[] => listedOn(target, 'swagger/apiExtraModels');
const recordedOf = (target: Target): Recorded[] => listedOn(target, 'swagger/apiParameters');

/** The words of `@ApiOperation`. */
export function apiDescription(target: Target): string {
  const { summary, description } =
    read<Record<string, string | undefined>>('apiOperation', holdersOf(target)[1]) ?? {};
  return [...new Set([summary, description])].filter(Boolean).join('\n\n');
}

interface Recorded {
  in: string;
  name?: string;
  required?: boolean;
  type?: unknown;
  style?: string;
  explode?: boolean;
  schema?: { properties?: Record<string, Property> };
}

type Property = { format?: string; items?: Property } | undefined;

/** The fields of `@ApiBody` that hold files. */
export function apiFileFields(target: Target): string[] {
  const { type, schema } = recordedOf(target).find((one) => one.in === 'body') ?? {};
  const model = typeof type === 'function' ? (type.prototype as object | undefined) : undefined;
  const ofModel = ((model && read<string[]>('apiModelPropertiesArray', model)) ?? [])
    .map((key) => key.slice(1))
    .map((name): [string, Property] => [
      name,
      Reflect.getMetadata('swagger/apiModelProperties', model!, name),
    ]);
  return [...Object.entries(schema?.properties ?? {}), ...ofModel].flatMap(([name, property]) =>
    (property?.format ?? property?.items?.format) === 'binary' ? name : [],
  );
}

export function apiParameters(target: Target): ApiParameter[] {
  return recordedOf(target).map((parameter) => ({
    in: parameter.in,
    name: parameter.in === 'body' ? undefined : parameter.name || undefined,
    isRequired: parameter.required ?? parameter.in !== 'header',
    separator:
      (parameter.explode ?? (parameter.style ?? 'form') === 'form')
        ? undefined
        : (SEPARATORS[parameter.style ?? ''] ?? ','),
    schemaFor(validation) {
      // `@ApiBody` records String where it was given no type.
      const given =
        parameter.in === 'body' && parameter.type === String ? { ...parameter, type: undefined } : parameter;
      return swaggerSchemaOf(given, { validation, models: modelsOf(target) });
    },
  }));
}

/** The type in `@ApiOkResponse` or its kin: that of the route's own status, or else of any success. */
export function apiResultContract(
  target: Target,
  status: number,
): { contract: Contract; schema?: Schema } | undefined {
  const responses = read<Record<string, object>>('apiResponse', holdersOf(target)[1]) ?? {};
  const successes = Object.keys(responses).filter((key) => key.startsWith('2'));
  for (const key of [String(status), ...successes, 'default']) {
    const contract = responses[key] && swaggerContractOf(responses[key], modelsOf(target));
    if (contract) return { contract, schema: (responses[key] as { type?: Schema }).type };
  }
  return undefined;
}
