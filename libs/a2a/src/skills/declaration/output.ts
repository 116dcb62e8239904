import { Observable } from 'rxjs';
import { contractFor, type Contract, type Schema } from '../../contracts/index.js';
import type { Target } from '../nest/index.js';
import { apiResultContract, type SkillRoute } from '../route/index.js';
import { EMITS, type Emitted } from './decorators.js';

export interface OutputDefinition {
  /** Empty where the value decides. */
  kinds: Partial<Record<Emitted['kind'], Emitted>>;
  contract?: Contract;
  /** What the contract was made from. */
  schema?: Schema;
  /** Unless it declares data, a route's result is the JSON that it would send, with nothing checked or stripped. */
  isRoute: boolean;
}

/** What is left of a return type that has type arguments, or is an interface or a primitive. */
const ERASED = new Set<unknown>([undefined, Promise, Observable, Object, Array, String, Number, Boolean]);

/** What a method's `@Emits` declare. A mistake throws, with the remedy. */
export function readOutput(target: Target, route: SkillRoute | undefined): OutputDefinition {
  const { prototype, method } = target;
  const kinds: OutputDefinition['kinds'] = {};
  const declared = (Reflect.getMetadata(EMITS, prototype, method) ?? []) as Emitted[];
  for (const emitted of declared) {
    if (!['data', 'text', 'file'].includes(emitted.kind))
      throw new Error("@Emits takes 'data', 'text' or 'file'.");
    if (kinds[emitted.kind]) throw new Error(`@Emits('${emitted.kind}') stands twice. Keep one.`);
    kinds[emitted.kind] = emitted;
  }
  const isRoute = route !== undefined;
  if (!kinds.data) return { kinds, isRoute };

  const documented = !kinds.data.type && route && apiResultContract(target, route.status);
  if (documented) return { kinds, isRoute, ...documented };
  const returned: unknown = Reflect.getMetadata('design:returntype', prototype, method);
  const schema = kinds.data.type ?? (ERASED.has(returned) ? undefined : (returned as Schema));
  // Where the type is erased, each instance goes by its own class. On a route too, or `async` would undo the stripping.
  return { kinds, isRoute, schema, contract: schema && contractFor(schema, { direction: 'output' }) };
}
