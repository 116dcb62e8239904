import type { Contract } from '../contract.js';
import { refuseAll } from '../schema-error.js';
import type { Class } from './metadata/index.js';
import { mirror } from './mirror.js';
import { planFor, slotOf, type Plan, type Slot } from './plan/index.js';
import { publish } from './publish.js';
import { read } from './read.js';
import { plansIn, whyNoInput } from './review.js';
import { write } from './write.js';

/** The contract of a class, or of a list of it. */
export function dtoContract(plan: Plan, isList: boolean): Contract {
  const slot = rootSlot(plan, isList);
  const mistakes = whyNoInput(plan);
  return {
    inputSchema: publish(plan, isList, 'input'),
    outputSchema: publish(plan, isList, 'output'),
    generates: [...plansIn(plan, 'input')].some(({ generated }) => generated.length > 0),
    parse(json, generated) {
      refuseAll(mistakes);
      return read(slot, json, generated);
    },
    serialize: (value, transformed = false, origin) => write(slot, value, transformed, origin),
  };
}

/** The checks of the same contract, from the caller's end. */
export function mirrored(schema: Class | [Class]): Pick<Contract, 'parse' | 'serialize'> {
  const isList = Array.isArray(schema);
  const slot = rootSlot(planFor(isList ? schema[0] : schema), isList);
  const sent = mirror(slot, 'input', new Map());
  const received = mirror(slot, 'output', new Map());
  return { serialize: (value) => write(sent, value, false), parse: (json) => read(received, json) };
}

function rootSlot(plan: Plan, isList: boolean): Slot {
  const one = slotOf({ kind: 'dto', plan });
  return isList ? slotOf({ kind: 'array', item: one }) : one;
}
