import { Stream } from 'node:stream';
import { StreamableFile } from '@nestjs/common';
import { isContent } from '../../content/content.js';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import {
  checkNumber,
  isPlain,
  isThenable,
  MAX_DEPTH,
  Report,
  TOO_DEEP,
  type Properties,
} from '../values/index.js';
import { classOf, viewOf, type ClassView } from './class-view.js';
import type { Class } from './metadata/index.js';
import { entriesOf, type Plan, type Slot } from './plan/index.js';
import type { Mode } from './write-mode.js';

/** Undefined is a value that JSON leaves out, or one whose problem has been reported. */
export type Written = JsonValue | undefined;

/** Writes values that have no declared type. The DTOs that it meets among them are left to its subclass. */
export abstract class OpenWriter {
  readonly report = new Report();
  protected readonly ancestors: object[] = [];
  /** Objects that went into a `@Transform`, so that any that come out of it are still stripped. */
  protected checkedAs: Map<object, Slot> | undefined;

  abstract slot(slot: Slot, given: unknown, owner: object, whole: unknown, mode: Mode): Written;

  protected abstract dto(plan: Plan, source: Properties, mode: Mode): Written;

  /** `cls` is the class that a plain object here is said to have. */
  unknown(value: unknown, cls: Class | undefined, mode: Mode): Written {
    if (typeof value === 'number') checkNumber(value, this.report);
    if (typeof value === 'bigint')
      return this.refuse('is a BigInt, which JSON cannot hold: convert it to a string');
    if (isContent(value)) return this.refuse('is content(), which has to be the whole result');
    if (typeof value === 'function' || typeof value === 'symbol') return undefined;
    if (typeof value !== 'object' || value === null) return value as Written;
    if (Array.isArray(value) || value instanceof Set || value instanceof Map) {
      return this.collection(value, (item) => this.unknown(item, cls, mode));
    }
    const slot = this.checkedAs?.get(value);
    if (slot) return this.slot(slot, value, {}, value, { ...mode, checks: false });
    if (isThenable(value)) return this.refuse('is a Promise: await it');
    if (value instanceof Date && Number.isNaN(value.getTime())) return this.refuse('is an invalid Date');
    if (value instanceof StreamableFile || value instanceof Stream)
      return this.refuse('is a file or a stream, which data cannot hold: send it with content({ files })');

    const own = isPlain(value) ? cls : classOf(value);
    const view = own && viewOf(own);
    if (view?.plan) return this.dto(view.plan(), value as Properties, mode);
    if (!this.enter(value)) return undefined;
    const { toJSON } = value as Properties;
    const json =
      typeof toJSON === 'function' && !view?.decorated
        ? this.unknown(toJSON.call(value), undefined, mode)
        : this.members(value as Properties, view, mode);
    this.ancestors.pop();
    return json;
  }

  /** Where JSON would write `null` for a value that it cannot hold. */
  needed(json: Written, problemsBefore: number): JsonValue {
    if (json === undefined && this.report.problems.length === problemsBefore)
      this.report.add('has no JSON form');
    return json ?? null;
  }

  private members(source: Properties, view: ClassView | undefined, mode: Mode): JsonObject {
    const json: JsonObject = {};
    const keys = Object.keys(source);
    for (const key of view?.exposed.length ? new Set([...keys, ...view.exposed]) : keys) {
      const member = view?.member(key);
      const name = member?.name ?? key;
      if ((view && !member) || name === '__proto__') continue;
      let value = source[key];
      if (member?.exposed && typeof value === 'function') value = value.call(source);
      if (member?.transform) value = member.transform(value, source);
      this.report.path.push(name);
      const written = this.unknown(value, member?.cls, mode);
      this.report.path.pop();
      if (written !== undefined) json[name] = written;
    }
    return json;
  }

  protected collection(source: object, writeItem: (item: unknown, key: string | number) => Written): Written {
    if (!this.enter(source)) return undefined;
    const items: JsonValue[] = [];
    const entries: JsonObject | undefined = source instanceof Map ? {} : undefined;
    for (const [key, item] of entriesOf(source)) {
      if (this.report.full) break;
      this.report.path.push(key);
      const before = this.report.problems.length;
      const written = writeItem(item, key);
      if (!entries) items.push(this.needed(written, before));
      else if (written !== undefined && key !== '__proto__') entries[key] = written;
      this.report.path.pop();
    }
    this.ancestors.pop();
    return entries ?? items;
  }

  protected enter(value: object): boolean {
    if (this.report.full) return false;
    if (this.ancestors.includes(value)) this.report.add('holds itself, and JSON cannot');
    else if (this.ancestors.length >= MAX_DEPTH) this.report.add(TOO_DEEP, []);
    else return this.ancestors.push(value) > 0;
    return false;
  }

  protected refuse(message: string): undefined {
    this.report.add(message);
    return undefined;
  }
}
