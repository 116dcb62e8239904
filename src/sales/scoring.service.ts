import { Injectable } from '@nestjs/common';
import type { LeadScore } from './lead-score.dto.js';
import type { Lead } from './lead.dto.js';

const CORE_INDUSTRIES = /\b(logistics|freight|shipping|manufacturing)\b/i;
const NEARBY_INDUSTRIES = /\b(retail|e-?commerce|agriculture|healthcare)\b/i;
const WARM_SOURCES = /\b(referral|partner|event)\b/i;

@Injectable()
export class ScoringService {
  /** Up to 45 points for the deal's size, 25 for the industry, 20 for being reachable and 10 for the source. */
  async score({ leadId, estimatedValue, industry, contact, source }: Lead): Promise<LeadScore> {
    // A million earns nothing, and each tenfold up to a billion earns 15.
    const size = Math.round(15 * Math.min(Math.max(Math.log10(estimatedValue) - 6, 0), 3));
    const fit = CORE_INDUSTRIES.test(industry) ? 25 : NEARBY_INDUSTRIES.test(industry) ? 15 : 5;
    const reach = (contact?.email ? 12 : 0) + (contact?.phone ? 8 : 0);
    const warmth = WARM_SOURCES.test(source ?? '') ? 10 : 0;

    const score = size + fit + reach + warmth;
    const recommendation = score >= 70 ? 'contact-now' : score >= 40 ? 'nurture' : 'deprioritize';
    return { leadId, score, recommendation };
  }
}
