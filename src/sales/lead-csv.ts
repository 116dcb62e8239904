import { plainToInstance } from 'class-transformer';
import { validateSync, type ValidationError } from 'class-validator';
import { stringify } from 'csv-stringify/sync';
import { AmountColumn } from './amount.js';
import { FIELDS, findColumns, type Field } from './lead-columns.js';
import type { LeadScore } from './lead-score.dto.js';
import { Lead } from './lead.dto.js';

/** Turns the rows under one header into leads. */
export class LeadReader {
  private readonly columns: Map<Field, number>;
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

  /** A column with neither a heading nor a value is only a trailing delimiter. */
  unusedColumns(): string[] {
    const used = new Set(this.columns.values());
    return this.headings
      .map((heading, index) => heading || (this.filled.has(index) ? `column ${index + 1}` : ''))
      .filter((name, index) => name && !used.has(index));
  }

  private cell(cells: string[], field: Field): string | undefined {
    const cell = cells[this.columns.get(field) ?? -1] || undefined;
    // A placeholder must not earn the points of a phone number.
    return (field === 'email' || field === 'phone') && /^(-+|n\/a)$/i.test(cell ?? '') ? undefined : cell;
  }

  /** Empty cells past the last column are harmless, unless an unquoted `250,000` pushed them there. */
  private isShifted(cells: string[]): boolean {
    const extra = cells.slice(this.headings.length);
    const afterAmount = cells[this.columns.get('estimatedValue')! + 1] ?? '';
    return extra.some(Boolean) || (extra.length > 0 && /^\d{1,3}(\.\d+)?$/.test(afterAmount));
  }
}

/** Rows of the scored file, in which no cell can act as a formula. The first rows come with the header. */
export function writeScores(leads: Lead[], scores: LeadScore[], header = true): string {
  const rows = leads.map((lead, index) => Object.assign({}, lead, lead.contact, scores[index]));
  const columns = [...FIELDS, 'score', 'recommendation'];
  return stringify(rows, { columns, header, bom: header, escape_formulas: true, quoted_match: /[;\t]/ });
}

function reasons(errors: ValidationError[] = []): string[] {
  return errors.flatMap(({ property, value, constraints = {}, children }) =>
    value === undefined ? `${property} is missing` : [...Object.values(constraints), ...reasons(children)],
  );
}
