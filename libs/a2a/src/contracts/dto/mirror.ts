import type { Direction } from '../contract.js';
import { transformOf, type Class } from './metadata/index.js';
import type { Field, Plan, Slot } from './plan/index.js';

/** The slot as it is for whoever faces the agent's `direction`. */
export function mirror(slot: Slot, direction: Direction, plans: Map<Plan, Plan>): Slot {
  const opposite = direction === 'input' ? 'output' : 'input';
  const mirrorField = (field: Field, cls: Class): Field => {
    const theirs = field[direction];
    const transform = transformOf(cls, field.property, opposite, true);
    const crosses = theirs && !field.computed;
    return {
      ...field,
      slot: mirror(field.slot, direction, plans),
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
  const mirrorPlan = (plan: Plan): Plan => {
    let copy = plans.get(plan);
    if (!copy) {
      // What the agent left out of a result is not for its caller to make up.
      const placeholders = [...plan.placeholders, ...plan.generated.map(({ property }) => property)];
      plans.set(plan, (copy = { ...plan, placeholders, generated: [] }));
      copy.fields = plan.fields.map((field) => mirrorField(field, plan.cls));
    }
    return copy;
  };

  const { type } = slot;
  if (type.kind === 'dto') return { ...slot, type: { ...type, plan: mirrorPlan(type.plan) } };
  if ('item' in type) return { ...slot, type: { ...type, item: mirror(type.item, direction, plans) } };
  if (type.kind !== 'union') return slot;
  const variants = new Map([...type.variants].map(([tag, plan]) => [tag, mirrorPlan(plan)]));
  return { ...slot, type: { ...type, variants } };
}
