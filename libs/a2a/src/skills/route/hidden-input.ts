import type { ExecutionContext } from '@nestjs/common';
import { holdersOf, readPipes, type RouteArgument, type Target } from '../nest/index.js';
import type { Taker } from './input-layout.js';

const PLACES = ['query', 'body'] as const;

/**
 * Where a route reads its query or its body other than through `@Query()` and `@Body()`: in a parameter decorator
 * of its own, from `@Req()`, or by a ts-rest contract. Without fields for these, its skill would run on nothing.
 */
export function hiddenTakers(target: Target, parameters: RouteArgument[]): Taker[] {
  const handler = holdersOf(target)[1] as () => unknown;
  const taker = (place: Taker['place'], type?: unknown): Taker => ({
    place,
    name: undefined,
    type: type ?? Object,
    pipes: readPipes([]),
  });
  const key: unknown = Reflect.getMetadataKeys(handler).find((one) => /ts-?rest.*route/i.test(String(one)));
  const recorded =
    key === undefined ? undefined : (Reflect.getMetadata(key, handler) as { appRoute?: object });
  const contract = (recorded?.appRoute ?? recorded) as Record<string, unknown> | undefined;
  // Its mark for "no body" is a symbol.
  if (contract)
    return PLACES.flatMap((place) =>
      typeof contract[place] === 'object' ? taker(place, contract[place]) : [],
    );

  const read = new Set(parameters.flatMap(propertiesReadBy));
  const source = parameters.some(({ builtIn }) => builtIn === 'REQUEST') ? String(handler) : '';
  const isInSource = (place: string): boolean => new RegExp(`\\breq(uest)?\\??\\.${place}\\b`).test(source);
  return PLACES.filter((place) => read.has(place) || isInSource(place)).map((place) => taker(place));
}

/** Runs a decorator's factory once, on a request that has anything at all and notes what it is asked for. */
function propertiesReadBy({ factory, data }: RouteArgument): PropertyKey[] {
  const read: PropertyKey[] = [];
  // A loop that waits for the end of a chain would never end.
  let budget = 1000;
  const anything = (note?: PropertyKey[]): object =>
    new Proxy(() => undefined, {
      apply: () => anything(),
      get(_, name) {
        note?.push(name);
        if (name === Symbol.toPrimitive) return () => '';
        return typeof name === 'symbol' || name === 'then' || budget-- < 0 ? undefined : anything();
      },
    });
  const request = anything(read);
  const context = {
    getType: () => 'http',
    getClass: anything,
    getHandler: anything,
    getArgs: () => [request, anything()],
    getArgByIndex: () => request,
    switchToHttp: () => ({ getRequest: () => request, getResponse: anything }),
  };
  (async () => factory?.(data, context as unknown as ExecutionContext))().catch(() => undefined);
  return read;
}
