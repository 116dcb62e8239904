import { refuseAll, type Contract, type Direction } from '../contract.js';
import { transformOf, type Class } from './metadata/index.js';
import { planFor, slotOf, type Field, type Plan, type Slot } from './plan/index.js';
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
export function callerChecks(schema: Class | [Class]): Pick<Contract, 'parse' | 'serialize'> {
  const isList = Array.isArray(schema);
  const slot = rootSlot(planFor(isList ? schema[0] : schema), isList);
  const sent = forCaller(slot, 'input', new Map());
  const received = forCaller(slot, 'output', new Map());
  return { serialize: (value) => write(sent, value, false), parse: (json) => read(received, json) };
}

function rootSlot(plan: Plan, isList: boolean): Slot {
  const one = slotOf({ kind: 'dto', plan });
  return isList ? slotOf({ kind: 'array', item: one }) : one;
}

/** The slot as it is for whoever faces the agent's `direction`. */
function forCaller(slot: Slot, direction: Direction, plans: Map<Plan, Plan>): Slot {
  const opposite = direction === 'input' ? 'output' : 'input';
  const fieldForCaller = (field: Field, cls: Class): Field => {
    const theirs = field[direction];
    const transform = transformOf(cls, field.property, opposite, true);
    const crosses = theirs && !field.computed;
    return {
      ...field,
      slot: forCaller(field.slot, direction, plans),
      [direction]: undefined,
      [opposite]: crosses ? { ...theirs, transform } : undefined,
      // With nothing to undo the agent's transform, the value here is the wire's, which the validators do not describe.
      conditions: theirs?.transform && !transform ? [() => false] : field.conditions,
      // The agent fills in its own defaults.
      whenAbsent:
        field.whenAbsent ||
        (direction === 'input' && (field.isInitialised || field.declared.keywords.default !== undefined)),
    };
  };
  const planForCaller = (plan: Plan): Plan => {
    let copy = plans.get(plan);
    if (!copy) {
      // What the agent left out of a result is not for its caller to make up.
      const placeholders = [...plan.placeholders, ...plan.generated.map(({ property }) => property)];
      plans.set(plan, (copy = { ...plan, placeholders, generated: [] }));
      copy.fields = plan.fields.map((field) => fieldForCaller(field, plan.cls));
    }
    return copy;
  };

  const { type } = slot;
  if (type.kind === 'dto') return { ...slot, type: { ...type, plan: planForCaller(type.plan) } };
  if ('item' in type) return { ...slot, type: { ...type, item: forCaller(type.item, direction, plans) } };
  if (type.kind !== 'union') return slot;
  const variants = new Map([...type.variants].map(([tag, plan]) => [tag, planForCaller(plan)]));
  return { ...slot, type: { ...type, variants } };
}
