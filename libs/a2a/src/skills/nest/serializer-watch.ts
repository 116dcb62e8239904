import * as common from '@nestjs/common';
import {
  ClassSerializerInterceptor,
  type ExecutionContext,
  type NestInterceptor,
  type Type,
} from '@nestjs/common';
import { tap } from 'rxjs';

/** What `ClassSerializerInterceptor` made a value from. */
export interface Serialized {
  source: object;
  /** False where a later interceptor has changed the value again. */
  isDirect: boolean;
  /** From `@SerializeOptions({ type })`. */
  type: Type | undefined;
}

/** Notes what goes into `ClassSerializerInterceptor`, so that the contract applies no transform twice and skips none. */
export class SerializerWatch {
  private readonly sources = new WeakMap<object, object>();
  private latest: unknown;
  private type: Type | undefined;

  /** The same interceptors, with the serializer wrapped. Two more beside it would each cost Nest as much as it does. */
  around(interceptors: NestInterceptor[]): NestInterceptor[] {
    const serializers = interceptors.filter((one) => one instanceof ClassSerializerInterceptor);
    const [outermost, innermost] = [serializers[0], serializers.at(-1)];
    if (!outermost || !innermost) return interceptors;
    const [first, last] = [interceptors.indexOf(outermost), interceptors.lastIndexOf(innermost)];
    return interceptors.map((one, index) => {
      const watched = index === last ? this.watchInput(one) : one;
      return index === first ? this.watchOutput(watched) : watched;
    });
  }

  of(value: unknown): Serialized | undefined {
    if (!isObject(value) || !isObject(this.latest)) return undefined;
    const source = this.sources.get(value);
    return { source: source ?? this.latest, isDirect: source !== undefined, type: this.type };
  }

  private watchInput(serializer: NestInterceptor): NestInterceptor {
    return {
      intercept: (context, next) => {
        this.type = optionsOf(serializer, context).type;
        const handle = () => next.handle().pipe(tap((value: unknown) => (this.latest = value)));
        return serializer.intercept(context, { handle });
      },
    };
  }

  private watchOutput(serializer: NestInterceptor): NestInterceptor {
    const note = tap((value: unknown) => {
      if (isObject(value) && isObject(this.latest)) this.sources.set(value, this.latest);
    });
    return { intercept: async (context, next) => (await serializer.intercept(context, next)).pipe(note) };
  }
}

interface Serializer {
  defaultOptions: object;
  getContextOptions(context: ExecutionContext): object | undefined;
}

function optionsOf(
  interceptor: NestInterceptor,
  context: ExecutionContext,
): { type?: Type; schema?: unknown } {
  const serializer = interceptor as unknown as Serializer;
  const given = Object.entries(serializer.getContextOptions(context) ?? {}).filter(
    ([, value]) => value !== undefined,
  );
  return { ...serializer.defaultOptions, ...Object.fromEntries(given) };
}

/** Nest 11 has none. */
const StandardSerializer = Reflect.get(common, 'StandardSchemaSerializerInterceptor') as Type | undefined;

/** Whether this is `StandardSchemaSerializerInterceptor` or that of nestjs-zod, about to run that schema, or the schema of its items. */
export function serializesWith(
  interceptor: NestInterceptor,
  schema: unknown,
  context: () => ExecutionContext,
): boolean {
  if (!schema) return false;
  const ofZod = interceptor as { getContextResponseSchema?(context: ExecutionContext): unknown };
  const own = StandardSerializer?.prototype.isPrototypeOf(interceptor)
    ? optionsOf(interceptor, context()).schema
    : [ofZod.getContextResponseSchema?.(context())].flat()[0];
  // Zod's lists have an `element`, Valibot's an `item`, and the classes of nestjs-zod a `schema`.
  const [first] = [schema].flat();
  const { element, item, schema: inner } = first as Record<string, unknown>;
  return (
    own !== undefined &&
    !Reflect.get(Object(own), 'codec') &&
    [schema, first, element, item, inner].includes(own)
  );
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}
