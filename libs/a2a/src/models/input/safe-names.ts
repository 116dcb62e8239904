/**
 * Pairs each item with a name that every provider takes, and that no other has: at most 64 letters, digits
 * and underscores, not starting with a digit. A tool's name may have hyphens too, and a field's may not.
 */
export function withSafeNames<T>(
  items: T[],
  kind: 'tool' | 'field',
  nameOf: (item: T) => string,
): [string, T][] {
  const safe = (name: string): string =>
    name
      .replace(kind === 'tool' ? /[^\w-]/g : /\W/g, '_')
      .replace(/^(?![a-z_])|^(?=__proto__$)/i, '_')
      .slice(0, 64);
  // A name that needs no change keeps it.
  const kept = new Set(items.map(nameOf).filter((name) => safe(name) === name));
  const taken = new Set<string>();
  return items.map((item) => {
    const wanted = nameOf(item);
    let name = safe(wanted);
    for (let count = 2; taken.has(name) || (name !== wanted && kept.has(name)); count++)
      name = `${safe(wanted).slice(0, 56)}_${count}`;
    taken.add(name);
    return [name, item];
  });
}
