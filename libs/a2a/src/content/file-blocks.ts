import { createHash } from 'node:crypto';
import { MIB } from '../wire/limits.js';

/**
 * Passes the bytes on a mebibyte at a time, each once `check` has seen its SHA-256, in hex. So no reader acts on the first
 * lines of a file that proves to have changed. The last block is shorter, or empty, which pins the file's length.
 */
export async function* inBlocks(
  chunks: AsyncIterable<Uint8Array>,
  check: (block: number, sha256: string) => void,
): AsyncGenerator<Uint8Array> {
  const held: Uint8Array[] = [];
  let [block, room] = [0, MIB];
  const checked = (): Uint8Array[] => {
    check(block++, held.reduce((hash, one) => hash.update(one), createHash('sha256')).digest('hex'));
    room = MIB;
    return held.splice(0);
  };
  for await (let chunk of chunks) {
    while (chunk.length >= room) {
      held.push(chunk.subarray(0, room));
      chunk = chunk.subarray(room);
      yield* checked();
    }
    if (chunk.length > 0) held.push(chunk);
    room -= chunk.length;
  }
  yield* checked();
}
