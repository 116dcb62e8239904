import type { JsonObject } from '../../wire/json.js';
import { Report } from '../values/index.js';
import { prepare } from './prepare.js';
import { Walk } from './walk.js';

/**
 * A check of JSON against a JSON Schema 2020-12. Without `formats`, `format` only describes, as the
 * specification has it: no two validators agree on what an email address is.
 */
export function compileJsonSchema(
  schema: JsonObject,
  { formats }: { formats: boolean },
): (json: unknown, report: Report) => void {
  const { root, lookup } = prepare(schema, formats);
  return (json, report) => {
    const depth = report.path.length;
    try {
      new Walk(lookup).check(root, json, report);
    } catch {
      report.path.length = depth;
      report.add('cannot be checked against its schema');
    }
  };
}
