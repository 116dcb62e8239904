import { mkdir, open, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { checkKnown } from '../platform/settings/known-options.js';
import { digest, type FileRecord, type FileStorage } from './file-storage.js';

const DURABLY = { flag: 'wx', mode: 0o600, flush: true };

/**
 * Keeps outgoing files in a directory, which several processes may share.
 *
 * `tasks/<task>/<file>` holds the bytes and `records/<file>.json` the rest, each named by the SHA-256 of its
 * id. A file exists once its record does, and whatever a crash leaves half-written goes with its task.
 */
export function diskStorage(options: { directory: string }): FileStorage {
  checkKnown(options, { directory: true }, 'diskStorage');
  const { directory } = options;
  if (!directory)
    throw new Error(`diskStorage needs a directory, as in diskStorage({ directory: 'data/files' }).`);
  const root = resolve(directory);
  const tasks = join(root, 'tasks');
  const records = join(root, 'records');
  const folderOf = (taskId: string): string => join(tasks, digest(taskId));

  return {
    async save(file, content) {
      const folder = folderOf(file.taskId);
      const bytes = join(folder, digest(file.id));
      const draft = `${bytes}.json`;
      await mkdir(folder, { recursive: true, mode: 0o700 });
      await mkdir(records, { recursive: true, mode: 0o700 });
      try {
        await writeFile(bytes, content, DURABLY);
        await writeFile(draft, JSON.stringify(file), DURABLY);
        await Promise.all([folder, tasks, root].map(syncDirectory));
        await rename(draft, join(records, `${digest(file.id)}.json`));
      } catch (error) {
        await Promise.all([bytes, draft].map((path) => rm(path, { force: true })));
        throw error;
      }
      await syncDirectory(records);
    },

    async open(id) {
      const json = await readFile(join(records, `${digest(id)}.json`), 'utf8').catch(ignoreMissing);
      if (json === undefined) return undefined;
      const record = JSON.parse(json) as FileRecord;
      const handle = await open(join(folderOf(record.taskId), digest(id))).catch(ignoreMissing);
      if (!handle) return undefined;
      try {
        return { ...record, size: (await handle.stat()).size, stream: handle.createReadStream() };
      } catch (error) {
        await handle.close();
        throw error;
      }
    },

    async remove(taskId) {
      const names = await readdir(folderOf(taskId)).catch(ignoreMissing);
      if (!names) return;
      for (const name of names) await rm(join(records, `${name}.json`), { force: true });
      await rm(folderOf(taskId), { recursive: true, force: true });
    },
  };
}

/** A new name survives a power cut only once its directory is synced. Windows cannot do that. */
async function syncDirectory(path: string): Promise<void> {
  if (process.platform === 'win32') return;
  const handle = await open(path);
  await handle.sync().finally(() => handle.close());
}

function ignoreMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error;
}
