import { defineSkill } from 'nest-a2a/client';
import { DiscountRequest } from '../sales/discount.dto.js';
import { Offer } from './offer.dto.js';
import { ProspectQuery, Ranking } from './ranking.dto.js';

export const qualifyProspects = defineSkill({
  id: 'qualify-prospects',
  input: ProspectQuery,
  output: Ranking,
});

export const offerDiscount = defineSkill({ id: 'offer-discount', input: DiscountRequest, output: Offer });
