import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';

/** In bytes. */
export interface Memory {
  /** The heap and the buffers that it holds, after a full collection. */
  live: number;
  resident: number;
  peakResident: number;
  /** What the process has read that the system did not have in memory. */
  readFromDisk: number;
}

/** Tells the benchmark where this server listens, and answers its questions about memory. */
export function announce(server: Server | undefined): void {
  process.on('message', () => {
    // Buffers are freed only by the collection after the one that finds them dead.
    gc?.();
    setTimeout(() => {
      gc?.();
      const { heapUsed, external, rss } = process.memoryUsage();
      const { maxRSS, fsRead } = process.resourceUsage();
      process.send?.({
        live: heapUsed + external,
        resident: rss,
        peakResident: maxRSS * 1024,
        readFromDisk: fsRead * 512,
      } satisfies Memory);
    }, 50);
  });
  process.on('disconnect', () => process.exit());
  process.send?.({ port: (server?.address() as AddressInfo | undefined)?.port });
}
