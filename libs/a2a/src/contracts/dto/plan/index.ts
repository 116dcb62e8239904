// Turns what a class’s decorators say into a plan, and checks values against it.
export { checkSlot, checkValue, entriesOf, expected, fits, isExempt, variantOf } from './check.js';
export { planFor, planOnRoute } from './compile.js';
export type { RouteValidation } from './fields.js';
export {
  mayBeAbsent,
  slotOf,
  tagOf,
  takesNull,
  type Field,
  type Plan,
  type Slot,
  type Union,
  type ValueType,
} from './plan.js';
export type { Rule } from './rules.js';
export { COLLECTIONS, isOwnClass, SCALARS } from './slots.js';
