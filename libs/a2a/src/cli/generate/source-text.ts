import type { JsonValue } from '../../wire/json.js';
import { printable } from '../printable.js';

/** Text for the inside of a doc comment, which can neither close it nor give a tool a directive. */
export function commentText(text: string): string {
  return text
    .split(/\r?\n/)
    .map((line) =>
      printable(line)
        .replaceAll('*/', '*\\/')
        .replace(/(?<!\w)@/g, '(at)'),
    )
    .join('\n');
}

/** A value as a TypeScript expression that evaluates to it. */
export function valueLiteral(value: JsonValue): string {
  return (
    JSON.stringify(value, null, 2)
      .split('\n')
      // Unlike in JSON, a plain "__proto__" key in an object literal sets the prototype.
      .map((line) => printable(line).replace(/^( *)"__proto__":/, '$1["__proto__"]:'))
      .join('\n')
  );
}

/** A value as the TypeScript type that holds only it. */
export function typeLiteral(value: JsonValue): string {
  return printable(JSON.stringify(value));
}
