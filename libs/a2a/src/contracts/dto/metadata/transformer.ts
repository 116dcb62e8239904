import {
  plainToInstance,
  TransformationType,
  type TypeHelpOptions,
  type TypeOptions,
} from 'class-transformer';
// @ts-expect-error class-transformer has no public way to read its metadata, and no types at this path.
import { defaultMetadataStorage } from 'class-transformer/cjs/storage.js';
import type { MetadataStorage } from 'class-transformer/types/MetadataStorage.js';
import type { Direction } from '../../contract.js';
import { lineage, type Class } from './classes.js';

const storage = defaultMetadataStorage as MetadataStorage;

const TRANSFORMATION = {
  input: TransformationType.PLAIN_TO_CLASS,
  output: TransformationType.CLASS_TO_PLAIN,
};

/** How a property crosses the wire in one direction. */
export interface WireProperty {
  /** Its name on the wire. */
  name: string;
  /** Whether it has `@Expose`, which makes it cross even when it is no own property of the source. */
  exposed: boolean;
  /** All its `@Transform`s as one function. */
  transform: ((value: unknown, source: object) => unknown) | undefined;
}

/** Undefined where `@Exclude`, or an `@Expose` for a group, keeps the property off the wire. */
export function wirePropertyOf(cls: Class, property: string, direction: Direction): WireProperty | undefined {
  const type = TRANSFORMATION[direction];
  const expose = storage.findExposeMetadata(cls, property)?.options;
  const exposed = exposedProperties(cls, direction).includes(property);
  if (storage.getExcludedProperties(cls, type).includes(property)) return undefined;
  if (expose?.groups?.length || (!exposed && excludesAll(cls))) return undefined;

  return { name: expose?.name ?? property, exposed, transform: transformOf(cls, property, direction, false) };
}

/** With `oneWayOnly`, only the transforms that are limited to this direction, and so undo the other's. */
export function transformOf(
  cls: Class,
  property: string,
  direction: Direction,
  oneWayOnly: boolean,
): WireProperty['transform'] {
  const type = TRANSFORMATION[direction];
  const steps = storage
    .findTransformMetadatas(cls, property, type)
    .filter(
      ({ options }) =>
        !options.groups?.length && (!oneWayOnly || !options.toClassOnly !== !options.toPlainOnly),
    );
  if (steps.length === 0) return undefined;
  return (first, obj) =>
    steps.reduce((value, step) => step.transformFn({ value, key: property, obj, type, options: {} }), first);
}

export function exposedProperties(cls: Class, direction: Direction): string[] {
  return storage.getExposedProperties(cls, TRANSFORMATION[direction]);
}

export function excludedProperties(cls: Class): string[] {
  return storage.getExcludedProperties(cls, TRANSFORMATION.output);
}

/** Whether the class itself has `@Exclude`, so that only what it exposes crosses. */
export function excludesAll(cls: Class): boolean {
  return storage.getStrategy(cls) === 'excludeAll';
}

const { _transformMetadatas: transformsByClass, _exposeMetadatas: exposuresByClass } = storage as unknown as {
  _transformMetadatas: Map<object, Map<string, { options: object }[]>>;
  _exposeMetadatas: Map<object, Map<string, unknown>>;
};

/** Whether a `@Transform` changes this property of the instance as it is sent, which may be to mask it. */
export function isTransformed(instance: object, property: string): boolean {
  return storage.findTransformMetadatas(instance.constructor, property, TRANSFORMATION.output).length > 0;
}

/** The class of this name that has a `@Transform` or an `@Expose` of its own, if there is just one. Its `marks` tell it from a namesake. */
export function transformingClass(name: string | undefined, marks?: string): Class | undefined {
  const all = new Set([...transformsByClass.keys(), ...exposuresByClass.keys()] as Class[]);
  const named = [...all].filter((cls) => cls.name === name);
  const classes = named.length > 1 ? named.filter((cls) => marksOf(cls) === marks) : named;
  return classes.length === 1 ? classes[0] : undefined;
}

/** The names of the properties on which the class itself has such a decorator. */
export function marksOf(cls: object): string {
  return [transformsByClass, exposuresByClass]
    .map((all) => [...(all.get(cls)?.keys() ?? [])].join())
    .join(';');
}

/** The options of every `@Transform` on the class and its ancestors, with the property that each is on. */
export function transformOptionsOf(cls: Class): [property: string, options: object][] {
  return lineage(cls)
    .flatMap((ancestor) => [...(transformsByClass.get(ancestor) ?? [])])
    .flatMap(([property, steps]) => steps.map(({ options }): [string, object] => [property, options]));
}

/** What a property's `@Type` says. */
export interface TypeHint {
  /** Undefined where the class is chosen from the value, or was not loaded yet. */
  target: unknown;
  options: TypeOptions;
}

export function typeHintOf(cls: Class, property: string): TypeHint | undefined {
  const metadata = storage.findTypeMetadata(cls, property);
  if (!metadata) return undefined;
  const noValue = new Proxy({} as TypeHelpOptions, {
    get(): never {
      throw new Error('The class depends on the value.');
    },
  });
  try {
    const target: unknown = metadata.typeFunction ? metadata.typeFunction(noValue) : metadata.reflectedType;
    return { target, options: metadata.options };
  } catch {
    return { target: undefined, options: metadata.options };
  }
}

/** class-transformer compares each key of an object with every other. */
export const MAX_TRANSFORMED_KEYS = 2000;

/** An instance of a class that has no validators, as class-transformer makes it. */
export function instanceOf(cls: Class, plain: unknown): unknown {
  return plainToInstance(cls, plain);
}
