import { BinaryReader, WireType } from '@bufbuild/protobuf/wire';
import { KeyCount, maxContainers, tooDeep, tooDense, tooManyKeys } from '../../wire/depth.js';
import { invalidParam } from '../../wire/errors.js';
import type { Limits } from '../../wire/limits.js';

export type MessageType =
  'send' | 'cancel' | 'message' | 'part' | 'struct' | 'entry' | 'key' | 'list' | 'value';

/** The fields, by their numbers in a2a.proto and struct.proto, that lead to parts or to free-form JSON. */
const FIELDS: Record<MessageType, Record<number, MessageType>> = {
  send: { 2: 'message', 4: 'struct' },
  cancel: { 3: 'struct' },
  message: { 5: 'part', 6: 'struct' },
  part: { 4: 'value', 5: 'struct' },
  struct: { 1: 'entry' },
  entry: { 1: 'key', 2: 'value' },
  key: {},
  list: { 1: 'value' },
  value: { 5: 'struct', 6: 'list' },
};

/**
 * Refuses a request that would be too costly to decode. The decoder is recursive with no limit of its own,
 * and two bytes on the wire make a whole object in memory.
 */
export function measure(request: Uint8Array, root: MessageType, limits: Limits): void {
  const reader = new BinaryReader(request);
  const containerLimit = maxContainers(limits);
  const keys = new KeyCount();
  let parts = 0;
  let containers = 0;

  function scan(shape: MessageType, end: number, above: number, nth = 0): void {
    const isContainer = shape === 'struct' || shape === 'list';
    const depth = isContainer ? above + 1 : above;
    if (depth > limits.depth) throw tooDeep(limits.depth);
    if (isContainer && ++containers > containerLimit) throw tooDense(limits);
    if (shape === 'part' && ++parts > limits.parts) {
      throw invalidParam(
        'message.parts',
        `holds more than the ${limits.parts} parts that limits.parts allows`,
      );
    }
    if (shape === 'key' && end <= request.length) {
      if (keys.add(request, reader.pos, end, nth) > limits.keys) throw tooManyKeys(limits);
      reader.pos = end;
    }
    for (let field = 1; reader.pos < end; field++) {
      const [number, type] = reader.tag();
      const inner = type === WireType.LengthDelimited ? FIELDS[shape][number] : undefined;
      if (inner) scan(inner, reader.uint32() + reader.pos, depth, shape === 'struct' ? field : nth);
      else reader.skip(type, number);
    }
    if (reader.pos > end) throw new RangeError('A field runs past the end of its message.');
  }

  scan(root, request.length, 0);
}
