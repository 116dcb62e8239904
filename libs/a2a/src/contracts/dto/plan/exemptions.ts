import type { Condition } from '../metadata/index.js';

/** Which values a property's `@IsOptional` and `@ValidateIf` excuse from its checks. */
export interface Exemptions {
  whenAbsent: boolean;
  whenNull: boolean;
  /** Conditions that can only be run, not understood. */
  conditions: Condition[];
  /** Conditions that were seen to ask only whether the value is there. They are still run. */
  presenceTests: Condition[];
}

const SAMPLES: unknown[] = ['', 'a', 0, 1, -1, 0.5, true, false, [], [1], {}, { a: 1 }];

/**
 * `@IsOptional` and `PartialType` write conditions that only ask whether their own property is there, as apps
 * do. Such a condition is known by trying it: it reads nothing else, and holds for every value but an empty one.
 */
export function exemptionsOf(property: string, all: Condition[]): Exemptions {
  const exemptions: Exemptions = { whenAbsent: false, whenNull: false, conditions: [], presenceTests: [] };
  for (const condition of all) {
    const [absent, nulled, ...others] = [undefined, null, ...SAMPLES, ...literalsIn(condition)].map((value) =>
      attempt(condition, property, value),
    );
    const isUnderstood = absent !== undefined && nulled !== undefined && others.every(Boolean);
    if (isUnderstood && !(absent && nulled)) {
      exemptions.presenceTests.push(condition);
      exemptions.whenAbsent ||= !absent;
      exemptions.whenNull ||= !nulled;
    } else exemptions.conditions.push(condition);
  }
  return exemptions;
}

/** More values worth trying, for an app's `value !== undefined && value !== 'all'`. */
function literalsIn(condition: Condition): unknown[] {
  const found = String(condition).matchAll(/(['"`])(.*?)\1|-?\b\d+(?:\.\d+)?/g);
  return Array.from(found, ([number, , text]) => text ?? Number(number));
}

/** Undefined if the condition looks beyond its own property, or gives no plain answer. */
function attempt(condition: Condition, property: string, value: unknown): boolean | undefined {
  let looksFurther = false;
  // Every way of looking at an object asks the proxy's handler for a trap.
  const trapFor = (_: object, trap: keyof typeof Reflect) => (target: object, key: unknown) => {
    looksFurther ||= trap !== 'get' || key !== property;
    return (Reflect[trap] as (target: object, key: unknown) => unknown)(target, key);
  };
  const owner = new Proxy({ [property]: value }, new Proxy({}, { get: trapFor }));
  try {
    const answer = condition(owner, value);
    if (answer instanceof Promise) answer.catch(() => undefined);
    return typeof answer === 'boolean' && !looksFurther ? answer : undefined;
  } catch {
    return undefined;
  }
}
