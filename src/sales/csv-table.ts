import { pipeline } from 'node:stream';
import { parse, type Info } from 'csv-parse';
import { parse as parseAll } from 'csv-parse/sync';
import type { IncomingFile } from 'nest-a2a';
import { textOf, unreadable } from './file-text.js';

export interface Row {
  /** As a spreadsheet numbers it: empty rows count, and a line break within a cell does not. */
  number: number;
  cells: string[];
}

/** Names the required columns that a row of headings lacks. */
type Missing = (headings: string[]) => string[];

/** The one error left for the parser to skip is a quote that is still open where the text ends. */
const LENIENT = { ltrim: true, relax_quotes: true, relax_column_count: true, skip_records_with_error: true };
const REMEDY = 'Save it as "CSV UTF-8"';

/** Streams the header and the rows below it, whatever the delimiter and whatever stands above the header. */
export async function* readTable(file: IncomingFile, missing: Missing): AsyncGenerator<Row> {
  const text = textOf(file);
  const start = (await text.next()).value ?? '';
  const { delimiter, rowsAbove } = findHeader(start, missing);

  let endsInQuote = false;
  const parser = parse({ ...LENIENT, delimiter, info: true, on_skip: () => void (endsInQuote = true) });
  parser.write(start);
  const records: AsyncIterable<{ record: string[]; info: Info }> = pipeline(text, parser, () => {});

  // Excel takes this first line as an instruction, and does not show it.
  const hidden = /^"?sep=."?\n/i.test(start) ? 1 : 0;
  let number = 0;
  for await (const { record, info } of records) {
    const cells = record.map((cell) => cell.trim());
    number = info.records - hidden;
    if (info.records > rowsAbove && cells.some(Boolean)) yield checked({ number, cells });
  }
  if (endsInQuote) throw unclosedQuote(number + 1);
}

/** The delimiter under which a row has every required column, and how many rows precede it. */
function findHeader(start: string, missing: Missing): { delimiter: string; rowsAbove: number } {
  if (!start.trim()) throw unreadable('is empty');
  let fewest = missing([]);
  for (const delimiter of [',', ';', '\t', '|']) {
    const rows = parseAll(start, { ...LENIENT, delimiter, to: 100 });
    for (const [rowsAbove, cells] of rows.entries()) {
      const absent = missing(cells);
      if (absent.length === 0) return { delimiter, rowsAbove };
      if (absent.length < fewest.length) fewest = absent;
    }
  }
  if (start.includes('\0'))
    throw unreadable(`is a workbook, or other data that is not UTF-8 text. ${REMEDY}`);
  throw unreadable(`has no column for ${fewest.join(', ')}. Name each column in a header row near the top`);
}

function checked(row: Row): Row {
  if (row.cells.some((cell) => cell.includes('\uFFFD'))) {
    throw unreadable(`has a character in row ${row.number} that is not UTF-8. ${REMEDY}`);
  }
  // The parser lets any later quote close a stray one, which would join two rows.
  if (row.cells.some((cell) => /^"[^"]*\n/.test(cell))) throw unclosedQuote(row.number);
  return row;
}

function unclosedQuote(row: number): Error {
  return unreadable(`has a quote in row ${row} that is never closed`);
}
