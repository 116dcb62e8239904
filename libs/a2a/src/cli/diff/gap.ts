/** One way in which a value that fits the sender's schema may not fit the receiver's. */
export interface Gap {
  /** A JSON Pointer into the value, in which `*` is any item or any other property. */
  pointer: string;
  /** What the sender's schema says there: `a number`, `optional`. */
  sent: string;
  /** What the receiver's says. */
  expected: string;
  /** False where the schemas differ in a way that cannot be judged. */
  certain: boolean;
}

export function gap(sent: string, expected: string, certain = true): Gap {
  return { pointer: '', sent, expected, certain };
}

/** The gaps of a property or an item, as seen from the value that holds it. */
export function within(key: string | number, gaps: Gap[]): Gap[] {
  const segment = String(key).replaceAll('~', '~0').replaceAll('/', '~1');
  return gaps.map((found) => ({ ...found, pointer: `/${segment}${found.pointer}` }));
}
