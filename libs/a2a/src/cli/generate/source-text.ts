import type { JsonValue } from '../../wire/json.js';
import { printable } from '../output.js';

/** A doc comment, if there is text for one. The text can neither close it nor give a tool a directive. */
export function docComment(text: unknown): string {
  if (typeof text !== 'string' || !text) return '';
  const safe = text.replaceAll('*/', '*\\/').replace(/(?<!\w)@/g, '(at)');
  return `/**\n * ${safe.split(/\r?\n/).map(printable).join('\n * ')}\n */\n`;
}

/** These lines between braces, indented. */
export function block(lines: string[]): string {
  return `${['{', ...lines].join('\n').replaceAll('\n', '\n  ')}\n}`;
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

const RESERVED =
  `arguments await break case catch class const continue debugger default delete do else enum eval
  export exports extends false finally for function if implements import in instanceof interface let module new null
  package private protected public require return static super switch this throw true try typeof undefined var void
  while with yield globalThis defineSkill fromJsonSchema`.split(/\s+/);

/**
 * Hands out the identifiers of one generated file, in ASCII letters and digits. A reserved word gains `Skill`, and a
 * name that is taken `_2`.
 */
export class Names {
  private readonly used = new Set<string>();

  /** `score-lead` gives `scoreLead`. */
  value(words: string): string {
    const name = pascalCase(words).replace(/^[A-Z]/, (first) => first.toLowerCase());
    if (!/^[a-z]/.test(name)) return this.unique(`skill${name}`);
    return this.unique(RESERVED.includes(name) ? `${name}Skill` : name);
  }

  /** `scoreLead input` gives `ScoreLeadInput`. The words must start with a name from this class. */
  type(words: string): string {
    return this.unique(pascalCase(words));
  }

  private unique(name: string): string {
    let candidate = name;
    for (let count = 2; this.used.has(candidate); count++) candidate = `${name}_${count}`;
    this.used.add(candidate);
    return candidate;
  }
}

function pascalCase(text: string): string {
  const words =
    text
      .normalize('NFD')
      .replace(/\p{M}/gu, '')
      .match(/[A-Za-z]+|\d+/g) ?? [];
  return words.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join('');
}
