import { ConflictException, ForbiddenException, Injectable, Logger } from '@nestjs/common';
import type { Notice } from 'nest-a2a';
import { OrdersService } from './orders.service.js';

export interface Hold {
  key: string;
  orderId: number;
  item: string;
  cents: number;
}

/** Stands in for a warehouse, a mail server and a bank, in memory. Each call takes a key, and is safe to repeat. */
@Injectable()
export class ReturnsService {
  private readonly holds = new Map<number, Hold>();
  private readonly payouts = new Map<string, 'tried' | 'paid'>();

  constructor(private readonly orders: OrdersService) {}

  /** Keeps the order from being returned twice. */
  hold(customerId: string, orderId: number, key: string): Hold {
    if (!this.orders.belongsTo(orderId, customerId))
      throw new ForbiddenException('You have no order with this number.');
    const { item, totalCents, refundedCents } = this.orders.get(orderId);
    const hold = this.holds.get(orderId) ?? { key, orderId, item, cents: totalCents - refundedCents };
    if (hold.key !== key || hold.cents === 0)
      throw new ConflictException(`Order ${orderId} is returned already.`);
    this.holds.set(orderId, hold);
    return hold;
  }

  release({ orderId, key }: Hold): void {
    if (this.holds.get(orderId)?.key === key) this.holds.delete(orderId);
  }

  tell({ to, reason, url }: Notice, { orderId }: Hold): void {
    const name = typeof to === 'string' ? to : to.group;
    new Logger('Mail').log(
      `To ${name} (${reason}): please decide on the return of order ${orderId}. ${url ?? ''}`.trim(),
    );
  }

  /** This bank turns every first attempt away. */
  pay({ orderId, cents }: Hold, key: string): void {
    const before = this.payouts.get(key);
    if (before === 'tried') this.orders.refund(orderId, cents);
    this.payouts.set(key, before ? 'paid' : 'tried');
    if (!before) throw new Error('The bank is busy.');
  }
}
