import { parse } from 'csv-parse/sync';
import { InvalidInputException } from 'nest-a2a';

export interface Row {
  /** Where the row starts in the file, counting from 1. */
  line: number;
  cells: string[];
}

/** `Lead ID`, `lead_id` and `leadId` are one column. */
export function columnKey(heading: string): string {
  return heading.toLowerCase().replace(/[^\p{L}\d]/gu, '');
}

/** Finds the row that names the `required` columns, whatever the delimiter and whatever stands above it. */
export function readTable(text: string, required: string[]): { columns: string[]; rows: Row[] } {
  let missing = required;
  for (const delimiter of [',', ';', '\t', '|']) {
    const { rows, unclosedAt } = readRows(text, delimiter);
    for (const [index, { cells }] of rows.entries()) {
      const columns = cells.map(columnKey);
      const absent = required.filter((name) => !columns.includes(columnKey(name)));
      if (absent.length < missing.length) missing = absent;
      if (absent.length > 0) continue;
      if (unclosedAt) throw unreadable(`has a quote on line ${unclosedAt} that is never closed`);
      return { columns, rows: rows.slice(index + 1) };
    }
  }
  throw unreadable(`has no column for ${missing.join(', ')}. Save it as "CSV UTF-8", with a header row`);
}

export function unreadable(problem: string): InvalidInputException {
  return new InvalidInputException([{ pointer: '', message: `The file ${problem}.` }]);
}

function readRows(text: string, delimiter: string): { rows: Row[]; unclosedAt?: number } {
  const rows: Row[] = [];
  let line = 1;
  let unclosedAt: number | undefined;
  // The parser counts a CRLF inside quotes as two lines.
  parse(text.replace(/\r\n?/g, '\n'), {
    delimiter,
    bom: true,
    ltrim: true,
    relax_quotes: true,
    relax_column_count: true,
    skip_records_with_error: true,
    on_skip: () => void (unclosedAt ??= line),
    on_record: (record, { lines }) => {
      const cells = record.map((cell) => cell.trim());
      if (cells.some(Boolean)) rows.push({ line, cells });
      line = lines + 1;
      return null;
    },
  });
  return { rows, unclosedAt };
}
