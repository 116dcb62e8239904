import stringify from 'safe-stable-stringify';
import type { JsonValue } from '../wire/json.js';
import { contractFor } from './contract-for.js';
import type { Contract, Verdict } from './contract.js';
import { callerChecks, writeUnknown, type Class } from './dto/index.js';
import { fromJsonSchema, isStandardSchema, type Schema } from './schema.js';
import { converts, isZodDto, zodSchemaOf } from './standard/index.js';
import { andThen } from './values/index.js';

/**
 * A contract from the caller's end: `serialize` writes a skill's input, and `parse` reads its output. The
 * agent runs the schema's transforms, so the caller must not run them again.
 */
export function callerContractFor<T>(schema: Schema<T>): Contract<T> {
  const agents = contractFor(schema);
  let contract = contracts.get(agents);
  if (!contract) {
    const [item]: unknown[] = [schema].flat();
    const given: unknown = isZodDto(item) ? zodSchemaOf(item, Array.isArray(schema)) : schema;
    if (isStandardSchema(given)) contract = converts(given) ? withoutSecondTransform(agents) : agents;
    else contract = { ...swapped(agents), ...callerChecks(given as Class | [Class]) };
    contracts.set(agents, contract);
  }
  return contract as Contract<T>;
}

const contracts = new WeakMap<Contract, Contract>();

function swapped({ inputSchema, outputSchema }: Contract): Pick<Contract, 'inputSchema' | 'outputSchema'> {
  return { inputSchema: outputSchema, outputSchema: inputSchema };
}

function withoutSecondTransform(agents: Contract): Contract {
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
