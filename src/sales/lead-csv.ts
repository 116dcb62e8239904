import { plainToInstance } from 'class-transformer';
import { validateSync, type ValidationError } from 'class-validator';
import { stringify } from 'csv-stringify/sync';
import { AmountColumn } from './amount.js';
import { FIELDS, findColumns, REQUIRED, type Field } from './lead-columns.js';
import type { LeadScore } from './lead-score.dto.js';
import { Lead } from './lead.dto.js';

/** Turns the rows under one header into leads. */
export class LeadReader {
  private readonly columns: Map<Field, number[]>;
  private readonly amounts = new AmountColumn();
  private readonly filled = new Set<number>();

  constructor(private readonly headings: string[]) {
    this.columns = findColumns(headings);
  }

  /** Call it for every row before the first `read`, since the last amount may settle what the first means. */
  learn(cells: string[]): void {
    this.amounts.learn(this.cell(cells, 'estimatedValue') ?? '');
    for (const [index, cell] of cells.entries()) if (cell) this.filled.add(index);
  }

  /** The lead, or why the row is none. */
  read(cells: string[]): Lead | string {
    if (this.isShifted(cells)) {
      return `has ${cells.length} cells for ${this.headings.length} columns; quote any value that holds the delimiter`;
    }
    const [leadId, company, industry, amount, email, phone, source] = FIELDS.map((field) =>
      this.cell(cells, field),
    );

    if (!amount) return 'estimatedValue is missing';
    const readings = this.amounts.read(amount);
    if (readings.length === 0) return `estimatedValue "${amount}" is not a number of rupiah`;
    if (readings.length > 1) {
      return `estimatedValue "${amount}" could be ${readings.join(' or ')}; write it as plain digits`;
    }

    const contact = (email ?? phone) && { email, phone };
    const lead = plainToInstance(Lead, {
      leadId,
      company,
      industry,
      estimatedValue: readings[0],
      contact,
      source,
    });
    return reasons(validateSync(lead, { stopAtFirstError: true })).join('; ') || lead;
  }

  /** An empty column counts as none. */
  fieldsWithNoColumn(): Field[] {
    const isFilled = (field: Field) => this.columns.get(field)?.some((index) => this.filled.has(index));
    return FIELDS.filter((field) => !REQUIRED.includes(field) && !isFilled(field));
  }

  /** The unused columns that hold a value, each by a name of its own. */
  spareColumns(): Map<string, number> {
    const spare = this.unused().filter(({ index }) => this.filled.has(index));
    const counts = new Map<string, number>();
    for (const { name } of spare) counts.set(name, (counts.get(name) ?? 0) + 1);
    return new Map(
      spare.map(({ name, index }) => [
        counts.get(name) === 1 ? name : `${name} (column ${index + 1})`,
        index,
      ]),
    );
  }

  assign(columns: Map<Field, number>): void {
    for (const [field, index] of columns) this.columns.set(field, [index]);
  }

  unusedColumns(): string[] {
    return this.unused().map(({ name }) => name);
  }

  /** A column with neither a heading nor a value is only a trailing delimiter. */
  private unused(): { name: string; index: number }[] {
    const used = new Set([...this.columns.values()].flat());
    return this.headings
      .map((heading, index) => ({
        name: heading || (this.filled.has(index) ? `column ${index + 1}` : ''),
        index,
      }))
      .filter(({ name, index }) => name && !used.has(index));
  }

  private cell(cells: string[], field: Field): string | undefined {
    return this.columns
      .get(field)
      ?.map((index) => cells[index])
      .find((cell) => cell && !isPlaceholder(field, cell));
  }

  /** Empty cells past the last column are harmless, unless an unquoted `250,000` pushed them there. */
  private isShifted(cells: string[]): boolean {
    const extra = cells.slice(this.headings.length);
    const afterAmount = cells[this.columns.get('estimatedValue')![0]! + 1] ?? '';
    return extra.some(Boolean) || (extra.length > 0 && /^\d{1,3}(\.\d+)?$/.test(afterAmount));
  }
}

/** Rows of the scored file, in which no cell can act as a formula. The first rows come with the header. */
export function writeScores(leads: Lead[], scores: LeadScore[], header = true): string {
  const rows = leads.map((lead, index) => Object.assign({}, lead, lead.contact, scores[index]));
  const columns = [...FIELDS, 'score', 'recommendation'];
  return stringify(rows, { columns, header, bom: header, escape_formulas: true, quoted_match: /[;\t]/ });
}

/** It must not earn the points of a phone number or an email. */
function isPlaceholder(field: Field, cell: string): boolean {
  if (field === 'phone') return !/(?!0)\p{Nd}/u.test(cell);
  return field === 'email' && /^([-–—?]+|#?n\/?a|none|null|unknown|tbd)$/i.test(cell);
}

function reasons(errors: ValidationError[] = []): string[] {
  return errors.flatMap(({ property, value, constraints = {}, children }) =>
    value === undefined ? `${property} is missing` : [...Object.values(constraints), ...reasons(children)],
  );
}
