import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import type { BaseCheckpointSaver } from '@langchain/langgraph';
import { PostgresSaver } from '@langchain/langgraph-checkpoint-postgres';
import { SqliteSaver } from '@langchain/langgraph-checkpoint-sqlite';
import { Logger, type OnApplicationShutdown } from '@nestjs/common';
import type { RemovedTask } from 'nest-a2a';
import { removeCheckpoints } from 'nest-a2a/langgraph';
import pg from 'pg';

/** Where the graph keeps its threads, so that a question outlives a restart. */
export class Checkpoints implements OnApplicationShutdown {
  constructor(
    readonly saver: BaseCheckpointSaver,
    private readonly close: () => unknown,
  ) {}

  static async open(): Promise<Checkpoints> {
    const { DATABASE_URL, DATA_DIR } = process.env;
    return DATABASE_URL ? Checkpoints.inPostgres(DATABASE_URL) : Checkpoints.inSqlite(DATA_DIR || '.data');
  }

  /** For `retention.onRemove`, since a thread holds the traveller's words. */
  readonly remove = (tasks: RemovedTask[]): Promise<void> => removeCheckpoints(this.saver, tasks);

  /** The last of Nest's hooks, so running skills have finished. */
  async onApplicationShutdown(): Promise<void> {
    await this.close();
  }

  private static inSqlite(directory: string): Checkpoints {
    mkdirSync(directory, { recursive: true });
    const saver = SqliteSaver.fromConnString(join(directory, 'checkpoints.sqlite'));
    return new Checkpoints(saver, () => saver.db.close());
  }

  private static async inPostgres(connectionString: string): Promise<Checkpoints> {
    const pool = new pg.Pool({ connectionString });
    // Without a listener, an idle connection that breaks would end the process.
    pool.on('error', (error) => Logger.warn(error.message, Checkpoints.name));
    const saver = new PostgresSaver(pool);

    // Processes that start together must not all create the tables.
    const lock = await pool.connect();
    try {
      await lock.query("SELECT pg_advisory_lock(hashtext('travel checkpoints'))");
      await saver.setup();
    } finally {
      lock.release(true);
    }
    return new Checkpoints(saver, () => pool.end());
  }
}
