import { Logger } from '@nestjs/common';
import type { Direction } from '../contract.js';
import { clip, type Properties } from '../values/index.js';
import { isDtoClass, wirePropertyOf, type Class } from './metadata/index.js';
import type { Plan, Slot } from './plan/index.js';

const logger = new Logger('A2A');

/** Callers choose the keys that they send, so only this many beyond a class's own are ever looked into. */
const MAX_UNDECLARED = 30;

const said = new WeakMap<Class, Set<string>>();

export function warnOnce(cls: Class, message: string): void {
  const messages = said.get(cls) ?? new Set();
  if (!messages.has(message)) logger.warn(message);
  said.set(cls, messages.add(message));
}

/** `onRoute` is undefined where it is not known which skill is being served. */
export function routeRemedy(onRoute: boolean | undefined): string {
  if (onRoute === false) return '';
  return ` ${onRoute ? 'Or' : 'On a route,'} use @RouteSkill() in place of @AgentSkill(), which does what the route does.`;
}

/** Warns of those among these properties that the class neither declares nor excludes. */
export function warnOfDropped(
  plan: Plan,
  direction: Direction,
  properties: string[],
  onRoute?: boolean,
): void {
  const { cls, known } = plan;
  const dropped = properties.filter((property) => wirePropertyOf(cls, property, direction));
  for (const property of properties) known?.[direction].add(property);
  if (dropped.length === 0) return;
  const names = dropped.map((property) => JSON.stringify(clip(property, 60))).join(', ');
  const it = dropped.length > 1 ? 'them' : 'it';
  const decorator = isDtoClass(cls)
    ? 'a class-validator decorator, such as @Allow()'
    : direction === 'input'
      ? '@ApiProperty()'
      : '@ApiProperty() or @Expose()';
  warnOnce(
    cls,
    `${cls.name} drops ${names} from ${direction === 'input' ? 'input' : 'results'}, since nothing declares ${it}. ` +
      `To keep a property, give it ${decorator}. To drop it quietly, give it @Exclude().${routeRemedy(onRoute)}`,
  );
}

/** Looks for undeclared keys in an object on its way. `matters` tells those that are worth a warning. */
export function noticeDropped(
  plan: Plan,
  direction: Direction,
  source: Properties,
  matters: (key: string) => boolean,
): void {
  const known = plan.known?.[direction];
  if (!known) return;
  const room = 2 * plan.fields.length + MAX_UNDECLARED;
  // Even to begin on an object with very many keys, V8 collects them all.
  if (known.size >= room) return;
  let dropped: string[] | undefined;
  for (const key in source) {
    if (known.size >= room) break;
    if (known.has(key) || source[key] === undefined) continue;
    known.add(key);
    if (matters(key)) (dropped ??= []).push(key);
  }
  if (dropped) warnOfDropped(plan, direction, dropped);
}

/** TypeScript records `Seat[][]` as it does `Seat[]`, and `Seat[] | null` as it does `Seat | null`. */
export function noticeList({ type, assumed }: Slot, value: unknown): void {
  if (!assumed || !Array.isArray(value) || (type.kind !== 'dto' && type.kind !== 'union')) return;
  warnOnce(
    assumed.cls,
    `${assumed.cls.name}.${assumed.property} met a list where its contract has one object, and refused it. ` +
      'TypeScript does not record such a type. For a list that may be null, add @IsArray(). For a list of lists, ' +
      "add @IsArray({ each: true }), or state every level: @JsonSchema({ items: { items: { type: 'array' } } }) has three.",
  );
}
