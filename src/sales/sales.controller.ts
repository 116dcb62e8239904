import { Controller } from '@nestjs/common';
import {
  AgentSkill,
  content,
  CurrentTask,
  DataPart,
  Emits,
  FileParts,
  TaskContext,
  TaskRejectedException,
  type ContentFields,
  type IncomingFile,
} from 'nest-a2a';
import { concatMap, from, type Observable } from 'rxjs';
import { Approval, Discount, DiscountRequest } from './discount.dto.js';
import { DiscountService } from './discount.service.js';
import { MAX_MIB } from './file-text.js';
import { importLeads, MAX_ROWS } from './import-leads.js';
import { ImportReport } from './import-report.dto.js';
import { LeadScore } from './lead-score.dto.js';
import { Lead } from './lead.dto.js';
import { ScoringService } from './scoring.service.js';

/** Windows gives a CSV file the last of these types wherever Excel is installed. */
const CSV_TYPES = ['text/csv', 'text/tab-separated-values', 'application/vnd.ms-excel'];
const PERCENT_WITHOUT_APPROVAL = 10;
const THREE_DAYS = 3 * 24 * 60 * 60 * 1000;

@Controller()
export class SalesController {
  constructor(
    private readonly scoring: ScoringService,
    private readonly discounts: DiscountService,
  ) {}

  @AgentSkill({ id: 'score-lead', description: 'Scores a sales lead from 0 to 100.' })
  @Emits('data', LeadScore)
  score(@DataPart() lead: Lead): Promise<LeadScore> {
    return this.scoring.score(lead);
  }

  @AgentSkill({ id: 'score-leads', description: 'Scores a list of leads, and streams one score at a time.' })
  @Emits('data', LeadScore)
  scoreAll(@DataPart([Lead]) leads: Lead[]): Observable<LeadScore> {
    return from(leads).pipe(concatMap((lead) => this.scoring.score(lead)));
  }

  @AgentSkill({
    id: 'import-leads',
    description:
      'Scores a CSV file with the columns leadId, company, industry and estimatedValue, ' +
      `and optionally email, phone and source. Takes up to ${MAX_MIB} MiB and ${MAX_ROWS} rows.`,
  })
  @Emits('data', ImportReport)
  @Emits('file', { mediaType: 'text/csv' })
  async import(
    @FileParts({ accept: CSV_TYPES, max: 1 }) [file]: [IncomingFile],
    @CurrentTask() task: TaskContext,
  ): Promise<ContentFields> {
    const { report, csv } = await importLeads(file, this.scoring, task);
    return content({
      data: report,
      files: [{ name: 'scored-leads.csv', mediaType: 'text/csv', stream: csv }],
    });
  }

  @AgentSkill({
    id: 'approve-discount',
    description: `Grants a lead a discount. Above ${PERCENT_WITHOUT_APPROVAL}% it asks for approval first.`,
  })
  @Emits('data', Discount)
  async approveDiscount(
    @DataPart() request: DiscountRequest,
    @CurrentTask() task: TaskContext,
  ): Promise<Discount> {
    // The answer runs this method again from the top, so each side effect is a step.
    const discount = await task.step(
      'reserve',
      ({ idempotencyKey }) => this.discounts.reserve(request, idempotencyKey),
      { undo: (reserved) => this.discounts.release(reserved) },
    );
    if (request.percent > PERCENT_WITHOUT_APPROVAL) {
      const question = `Approve ${request.percent}% off for ${request.leadId}?`;
      const about = { leadId: request.leadId, percent: request.percent };
      const answer = await task.ask(question, Approval, { about, timeoutMs: THREE_DAYS });
      if (!answer) throw new TaskRejectedException('Nobody approved the discount within three days.');
      if (!answer.approved) return task.step('release', () => this.discounts.release(discount));
    }
    // From here the caller cannot cancel, so a confirmed discount is never released.
    return task.step('confirm', () => this.discounts.confirm(discount), { commit: true });
  }
}
