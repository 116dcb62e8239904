import { crc32 } from 'node:zlib';
import type { WriteResult } from '../../tasks/store.js';
import { inBatches, type RowWrite } from '../sql/rows.js';
import type { Connections } from './connections.js';

/** A large batch is given more time, at this rate. */
const CHARACTERS_PER_MS = 4000;

/** A statement's text is in memory several times over, here and in the server. One write alone may be larger. */
const CHARACTERS_PER_STATEMENT = 8 * 1024 * 1024;

interface AppendedRow {
  outcome: WriteResult['outcome'];
  new_version: number;
  any_webhooks: boolean;
}

/** Applies a batch through the function that the migrations define: in one round trip, unless it is large. */
export async function append(
  connections: Connections,
  functionName: string,
  writes: RowWrite[],
): Promise<WriteResult[]> {
  const results: WriteResult[] = [];
  for (const batch of inBatches(writes, lengthOf, CHARACTERS_PER_STATEMENT))
    results.push(...(await appendAtOnce(connections, functionName, batch)));
  return results;
}

function lengthOf({ runs, webhook }: RowWrite): number {
  return runs.reduce((sum, run) => sum + run.length, webhook?.config.length ?? 0);
}

async function appendAtOnce(
  connections: Connections,
  functionName: string,
  writes: RowWrite[],
): Promise<WriteResult[]> {
  const messageKeys: string[] = [];
  const newHashes: number[] = [];
  for (const { id, after, message_key: key } of writes) {
    if (after === 0) newHashes.push(crc32(id) | 0);
    if (key === null) continue;
    messageKeys.push(key);
    newHashes.push(crc32(key) | 0);
  }
  const json = JSON.stringify(writes);
  const rows = await connections.write<AppendedRow>(
    `SELECT * FROM ${functionName}($1, $2, $3, $4)`,
    [writes.map(({ id }) => id), newHashes.sort((a, b) => a - b), messageKeys, json],
    Math.floor(json.length / CHARACTERS_PER_MS),
  );
  return rows.map(({ outcome, new_version: version, any_webhooks: hasWebhooks }) =>
    outcome === 'written' ? { outcome, version, hasWebhooks } : { outcome },
  );
}
