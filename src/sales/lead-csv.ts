import { plainToInstance } from 'class-transformer';
import { validateSync, type ValidationError } from 'class-validator';
import { stringify } from 'csv-stringify/sync';
import { readingsOf } from './amount.js';
import { columnKey, readTable, unreadable } from './csv-table.js';
import type { RowError } from './import-report.dto.js';
import type { LeadScore } from './lead-score.dto.js';
import { Lead } from './lead.dto.js';

const REQUIRED = ['leadId', 'company', 'industry', 'estimatedValue'];
const COLUMNS = [...REQUIRED, 'email', 'phone', 'source'];

/** Each row of the file becomes a lead or an error. */
export function readLeads(text: string): { leads: Lead[]; errors: RowError[] } {
  const table = readTable(text, REQUIRED);
  const columns = table.columns.map((key) => key.replace(/^contact(?=email|phone)/, ''));
  const doubled = COLUMNS.find((name) => columns.filter((key) => key === columnKey(name)).length > 1);
  if (doubled) throw unreadable(`has two columns for ${doubled}. Remove one`);

  const leads: Lead[] = [];
  const errors: RowError[] = [];
  for (const { line, cells } of table.rows) {
    const result = toLead(columns, cells);
    if (result instanceof Lead) leads.push(result);
    else errors.push({ line, reason: result });
  }
  return { leads, errors };
}

/** The leads with their scores, in a file where no cell can act as a formula. */
export function writeScores(leads: Lead[], scores: LeadScore[]): string {
  const rows = leads.map((lead, index) => Object.assign({}, lead, lead.contact, scores[index]));
  const columns = [...COLUMNS, 'score', 'recommendation'];
  return stringify(rows, { columns, header: true, bom: true, escape_formulas: true, quoted_match: /[;\t]/ });
}

/** The lead, or why the row is none. */
function toLead(columns: string[], cells: string[]): Lead | string {
  if (cells.some((cell) => cell.includes('\uFFFD'))) return 'is not UTF-8 text; save the file as "CSV UTF-8"';
  if (cells.slice(columns.length).some(Boolean)) {
    return `has ${cells.length} cells for ${columns.length} columns; quote any value that holds the delimiter`;
  }
  const [leadId, company, industry, amount, email, phone, source] = COLUMNS.map(
    (name) => cells[columns.indexOf(columnKey(name))] || undefined,
  );

  if (!amount) return 'estimatedValue is missing';
  const readings = readingsOf(amount);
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

function reasons(errors: ValidationError[] = []): string[] {
  return errors.flatMap(({ property, value, constraints = {}, children }) =>
    value === undefined ? `${property} is missing` : [...Object.values(constraints), ...reasons(children)],
  );
}
