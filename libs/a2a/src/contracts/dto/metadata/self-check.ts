import { Exclude, Expose, Transform, Type } from 'class-transformer';
import { IsOptional, Min, ValidateNested } from 'class-validator';
import { SchemaError } from '../../contract.js';
import type { Class } from './classes.js';
import { transformOptionsOf, typeHintOf, wirePropertyOf } from './transformer.js';
import { validationsOf } from './validator.js';

let hasPassed = false;

/**
 * Neither library promises how it keeps its metadata, and a bundler may load one of them twice. A decorator
 * that goes unseen would let bad input in or a secret out, so known ones are read back before any is relied on.
 */
export function checkLibraries(): void {
  if (hasPassed) return;
  if (!holds(readsValidator)) {
    throw new SchemaError(
      'The decorators of class-validator cannot be read, so no DTO can be checked. Install class-validator 0.14 or 0.15.',
    );
  }
  if (!holds(readsTransformer)) {
    throw new SchemaError(
      'The decorators of class-transformer cannot be read, so @Exclude and @Type would be ignored. Install one copy ' +
        'of class-transformer 0.5. In a bundle, leave it external, or resolve "class-transformer" to "class-transformer/cjs".',
    );
  }
  hasPassed = true;
}

function holds(check: (cls: Class) => boolean): boolean {
  try {
    return check(class {});
  } catch {
    return false;
  }
}

function readsValidator(cls: Class): boolean {
  for (const decorate of [IsOptional(), Min(1, { each: true }), ValidateNested()])
    decorate(cls.prototype as object, 'a');
  const { constraints, conditions, nested, each } = validationsOf(cls).get('a')!;
  const { name, parameters } = constraints[0]!;
  const args = { targetName: '', property: 'a', object: {}, value: 0, constraints: parameters };
  const refusesZero = constraints[0]!.asBuiltIn()!.validate(0, args) === false;
  return (
    name === 'min' && parameters[0] === 1 && refusesZero && nested && each && !conditions[0]!({}, undefined)
  );
}

function readsTransformer(cls: Class): boolean {
  for (const decorate of [Expose({ name: 'b' }), Type(() => Date), Transform(() => 1)])
    decorate(cls.prototype as object, 'a');
  Exclude()(cls.prototype as object, 'hidden');
  const { name, transform } = wirePropertyOf(cls, 'a', 'output')!;
  return (
    name === 'b' &&
    transform?.(0, {}) === 1 &&
    typeHintOf(cls, 'a')?.target === Date &&
    transformOptionsOf(cls).length === 1 &&
    wirePropertyOf(cls, 'hidden', 'output') === undefined
  );
}
