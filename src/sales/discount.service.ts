import { Injectable } from '@nestjs/common';
import type { Discount, DiscountRequest } from './discount.dto.js';

/** Stands in for a billing system, and so keeps its ledger in memory. Every call is safe to repeat. */
@Injectable()
export class DiscountService {
  private readonly ledger = new Map<string, Discount>();

  reserve({ leadId, percent }: DiscountRequest, reservationId: string): Discount {
    return this.ledger.get(reservationId) ?? this.save({ leadId, percent, reservationId }, 'reserved');
  }

  confirm(discount: Discount): Discount {
    return this.save(discount, 'confirmed');
  }

  release(discount: Discount): Discount {
    return this.save(discount, 'released');
  }

  forLead(leadId: string): Discount[] {
    return [...this.ledger.values()].filter((discount) => discount.leadId === leadId);
  }

  private save(reservation: Omit<Discount, 'status'>, status: Discount['status']): Discount {
    const discount = { ...reservation, status };
    this.ledger.set(discount.reservationId, discount);
    return discount;
  }
}
