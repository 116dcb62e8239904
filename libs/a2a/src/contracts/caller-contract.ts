import stringify from 'safe-stable-stringify';
import type { JsonObject, JsonValue } from '../wire/json.js';
import { planFor } from './compile.js';
import { contractFor } from './contract-for.js';
import type { Contract, Verdict } from './contract.js';
import { fromJsonSchema } from './from-json-schema.js';
import { slotOf, type Field, type Plan, type Slot } from './plan.js';
import { read } from './read.js';
import { andThen } from './report.js';
import { isStandardSchema, type Schema } from './schema.js';
import { converts } from './standard-contract.js';
import { transformOf, type Direction } from './transformer-metadata.js';
import type { Class } from './validator-metadata.js';
import { write, writeUnknown } from './write.js';

/**
 * A contract from the caller's end: `serialize` writes a skill's input, and `parse` reads its output. The
 * agent runs the schema's transforms, so the caller must not run them again.
 */
export function callerContractFor<T>(schema: Schema<T>): Contract<T> {
  const agents = contractFor(schema);
  let contract = contracts.get(agents);
  if (!contract) {
    const given: unknown = schema;
    if (isStandardSchema(given)) contract = converts(given) ? convertingOnce(agents) : agents;
    else contract = mirrored(agents, given as Class | [Class]);
    contracts.set(agents, contract);
  }
  return contract as Contract<T>;
}

const contracts = new WeakMap<Contract, Contract>();

function swapped({ inputSchema, outputSchema }: Contract): {
  inputSchema: JsonObject;
  outputSchema: JsonObject;
} {
  return { inputSchema: outputSchema, outputSchema: inputSchema };
}

function convertingOnce(agents: Contract): Contract {
  const published = contractFor(fromJsonSchema(agents.outputSchema));
  return {
    ...swapped(agents),
    serialize: (value) =>
      andThen(writeUnknown(value), (json): Verdict<JsonValue> =>
        json.ok ? andThen(agents.parse(json.value), (checked) => (checked.ok ? json : checked)) : json,
      ),
    // Where the schema only restores what JSON cannot hold, such as a Date, its value is the better one.
    parse: (json) =>
      andThen(agents.parse(json), (parsed) =>
        andThen(parsed.ok ? writeUnknown(parsed.value) : parsed, (again) =>
          again.ok && stringify(again.value) === stringify(json) ? parsed : published.parse(json),
        ),
      ),
  };
}

function mirrored(agents: Contract, schema: Class | [Class]): Contract {
  const one = slotOf({ kind: 'dto', plan: planFor(Array.isArray(schema) ? schema[0] : schema) });
  const slot = Array.isArray(schema) ? slotOf({ kind: 'array', item: one }) : one;
  const sent = mirror(slot, 'input', new Map());
  const received = mirror(slot, 'output', new Map());
  return {
    ...swapped(agents),
    serialize: (value) => write(sent, value, false),
    parse: (json) => read(received, json),
  };
}

/** The slot as it is for whoever faces the agent's `direction`. */
function mirror(slot: Slot, direction: Direction, plans: Map<Plan, Plan>): Slot {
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
        field.whenAbsent || (direction === 'input' && field.declared.keywords.default !== undefined),
    };
  };
  const mirrorPlan = (plan: Plan): Plan => {
    let copy = plans.get(plan);
    if (!copy) {
      plans.set(plan, (copy = { ...plan }));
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
