import { Injectable } from '@nestjs/common';
import type { Discount, DiscountRequest } from './discount.dto.js';

/** Stands in for a billing system, and so keeps its ledger in memory. Every call is safe to repeat. */
@Injectable()
export class DiscountService {
  private readonly ledger = new Map<string, Discount>();

  reserve({ leadId, percent }: DiscountRequest, reservationId: string): Discount {
    return (
      this.ledger.get(reservationId) ?? this.save({ leadId, percent, reservationId, status: 'reserved' })
    );
  }

  confirm(discount: Discount): Discount {
    return this.save({ ...discount, status: 'confirmed' });
  }

  release(discount: Discount): Discount {
    return this.save({ ...discount, status: 'released' });
  }

  forLead(leadId: string): Discount[] {
    return [...this.ledger.values()].filter((discount) => discount.leadId === leadId);
  }

  private save(discount: Discount): Discount {
    this.ledger.set(discount.reservationId, discount);
    return discount;
  }
}
