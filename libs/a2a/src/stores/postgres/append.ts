import type { WriteResult } from '../../tasks/store.js';
import type { RowWrite } from '../sql/rows.js';
import type { Connections } from './connections.js';

/** A large batch is given more time, at this rate. */
const CHARACTERS_PER_MS = 4000;

interface Outcome {
  outcome: WriteResult['outcome'];
  new_version: number;
  any_webhooks: boolean;
}

/** Applies a batch in one round trip, through the function that the migrations define. */
export async function append(
  connections: Connections,
  functionName: string,
  writes: RowWrite[],
): Promise<WriteResult[]> {
  const changedIds: string[] = [];
  const newNames: string[] = [];
  for (const write of writes) {
    (write.after === 0 ? newNames : changedIds).push(write.id);
    if (write.message_key !== null) newNames.push(write.message_key);
  }
  const json = JSON.stringify(writes);
  const rows = await connections.write<Outcome>(
    `SELECT * FROM ${functionName}($1, $2, $3)`,
    [changedIds, newNames, json],
    Math.floor(json.length / CHARACTERS_PER_MS),
  );
  return rows.map(({ outcome, new_version: version, any_webhooks: hasWebhooks }) =>
    outcome === 'written' ? { outcome, version, hasWebhooks } : { outcome },
  );
}
