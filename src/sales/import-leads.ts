import { Readable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import type { IncomingFile, TaskContext } from 'nest-a2a';
import { askForColumns } from './column-question.js';
import { readTable, type Row } from './csv-table.js';
import { unreadable } from './file-text.js';
import type { ImportReport } from './import-report.dto.js';
import { missingColumns } from './lead-columns.js';
import { LeadReader, writeScores } from './lead-csv.js';
import type { Lead } from './lead.dto.js';
import type { ScoringService } from './scoring.service.js';

/** The report is one message with an entry for each row, so the rows need a limit of their own. */
export const MAX_ROWS = 250_000;
const ROWS_PER_TURN = 100;
const ROWS_PER_PROGRESS = 5000;

/** Each row of the file becomes a score or an error. Nothing is scored until the whole file has proved readable. */
export async function importLeads(
  file: IncomingFile,
  scoring: ScoringService,
  task: Pick<TaskContext, 'ask' | 'progress'>,
): Promise<{ report: ImportReport; csv: Readable }> {
  const table = readTable(file, missingColumns);
  const header: Row = (await table.next()).value;
  const reader = new LeadReader(header.cells);
  const rows: Row[] = [];
  for await (const row of table) {
    reader.learn(row.cells);
    if (rows.push(row) > MAX_ROWS) throw unreadable(`has more than ${MAX_ROWS} rows. Send it in parts`);
    if (rows.length % ROWS_PER_PROGRESS === 0) await task.progress(`Read ${rows.length} rows.`);
  }

  reader.assign(await askForColumns(task, reader.fieldsWithNoColumn(), reader.spareColumns()));

  const report: ImportReport = { scores: [], errors: [] };
  const csv = [writeScores([], [])];
  for (let done = 0; done < rows.length; done += ROWS_PER_TURN) {
    if (done > 0 && done % ROWS_PER_PROGRESS === 0)
      await task.progress(`Scored ${done} of ${rows.length} rows.`);
    const leads: Lead[] = [];
    for (const { number, cells } of rows.slice(done, done + ROWS_PER_TURN)) {
      const result = reader.read(cells);
      if (typeof result === 'string') report.errors.push({ row: number, reason: result });
      else leads.push(result);
    }
    const scores = await Promise.all(leads.map((lead) => scoring.score(lead)));
    report.scores.push(...scores);
    csv.push(writeScores(leads, scores, false));
    // Awaiting promises that are already settled would give other callers no turn.
    await setImmediate();
  }

  const unused = reader.unusedColumns();
  if (unused.length > 0) report.unusedColumns = unused;
  return { report, csv: Readable.from(csv) };
}
