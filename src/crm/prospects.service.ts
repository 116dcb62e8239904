import { Injectable } from '@nestjs/common';
import type { Lead } from '../sales/lead.dto.js';

/** Made-up companies. Values are in rupiah. */
const PROSPECTS: readonly Lead[] = [
  { leadId: 'P-101', company: 'CV Kurir Kilat Jaya', industry: 'logistics', estimatedValue: 18_000_000 },
  {
    leadId: 'P-102',
    company: 'PT Samudra Peti Kemas',
    industry: 'logistics',
    estimatedValue: 820_000_000,
    contact: { email: 'procurement@samudra.example', phone: '+62 31 5555 0142' },
    source: 'referral',
  },
  {
    leadId: 'P-103',
    company: 'PT Gudang Dingin Timur',
    industry: 'logistics',
    estimatedValue: 140_000_000,
    contact: { email: 'ops@gudangdingin.example' },
    source: 'website',
  },
  {
    leadId: 'P-201',
    company: 'PT Baja Ringan Cikarang',
    industry: 'manufacturing',
    estimatedValue: 460_000_000,
    contact: { email: 'it@bajaringan.example' },
    source: 'event',
  },
  { leadId: 'P-202', company: 'CV Tenun Pelangi', industry: 'manufacturing', estimatedValue: 35_000_000 },
  {
    leadId: 'P-301',
    company: 'Toko Serba Ada Melati',
    industry: 'retail',
    estimatedValue: 9_000_000,
    contact: { email: 'owner@melati.example' },
  },
];

/** Stands in for a CRM's database. */
@Injectable()
export class ProspectsService {
  inIndustry(name: string): Lead[] {
    return PROSPECTS.filter(({ industry }) => industry === name.trim().toLowerCase());
  }

  find(id: string): Lead | undefined {
    return PROSPECTS.find(({ leadId }) => leadId === id.trim().toUpperCase());
  }
}
