import { getMetadataStorage, type MetadataStorage } from 'class-validator';

/** One use of a class-validator decorator. */
export type Decoration = ReturnType<MetadataStorage['getTargetValidationMetadatas']>[number];

export type Class = new () => object;

/** A class and its ancestors, the oldest first. */
export function lineage(cls: object): object[] {
  const parent: unknown = Object.getPrototypeOf(cls);
  return typeof parent === 'function' && 'prototype' in parent ? [...lineage(parent), cls] : [cls];
}

/** The decorators that class-validator would apply, by property, with inherited properties first. */
export function decorationsOf(cls: Class): Map<string, Decoration[]> {
  const classes: unknown[] = lineage(cls);
  const all = getMetadataStorage()
    .getTargetValidationMetadatas(cls, '', false, false)
    .sort((a, b) => classes.indexOf(a.target) - classes.indexOf(b.target));
  const byProperty = new Map<string, Decoration[]>();
  for (const decoration of all) {
    byProperty.set(decoration.propertyName, [...(byProperty.get(decoration.propertyName) ?? []), decoration]);
  }
  return byProperty;
}

/** Whether this is a class with class-validator decorators, its own or inherited. */
export function isDtoClass(value: unknown): boolean {
  return (
    typeof value === 'function' && value.prototype !== undefined && decorationsOf(value as Class).size > 0
  );
}

/** Which values a property's `@IsOptional` and `@ValidateIf` excuse from its checks. */
export interface Exemptions {
  whenAbsent: boolean;
  whenNull: boolean;
  /** Conditions that can only be run, not understood. */
  conditions: ((object: object, value: unknown) => unknown)[];
}

export function exemptionsOf(property: string, decorations: Decoration[]): Exemptions {
  const exemptions: Exemptions = { whenAbsent: false, whenNull: false, conditions: [] };
  for (const { type, name, constraints } of decorations) {
    if (type !== 'conditionalValidation') continue;
    const condition = constraints[0] as Exemptions['conditions'][number];
    const tests = name === 'isOptional' ? ['!=null'] : presenceTests(String(condition), property);
    if (!tests) exemptions.conditions.push(condition);
    exemptions.whenAbsent ||= tests?.some((test) => test !== '!==null') ?? false;
    exemptions.whenNull ||= tests?.some((test) => test !== '!==undefined') ?? false;
  }
  return exemptions;
}

/**
 * The comparisons of a condition that only asks whether its own property is there. `PartialType` with
 * `skipNullProperties: false` writes one, and so does `@IsOptional` in versions that leave it unnamed.
 */
function presenceTests(source: string, property: string): string[] | undefined {
  const arrow = /^\(?(\w+)(?:,(\w+))?\)?=>(?:\{return)?(.+?);?\}?$/.exec(source.replace(/\s/g, ''));
  if (!arrow) return undefined;
  const [, object, value, body = ''] = arrow;
  const subjects = [value, `${object}.${property}`, `${object}[propertyName]`];
  const tests = body.split('&&').map((term) => {
    const [, subject = '', test] = /^(.+?)(!==?(?:null|undefined))$/.exec(term) ?? [];
    return subjects.includes(subject) ? test : undefined;
  });
  return tests.every((test) => test !== undefined) ? tests : undefined;
}
