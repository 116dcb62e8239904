import { ConflictException, Injectable, NotFoundException } from '@nestjs/common';
import type { Order, OrderPage, OrderQuery } from './order.dto.js';

export const DEMO_CUSTOMER = 'demo';

const SEED: [customerId: string, order: Omit<Order, 'refundedCents'>][] = [
  [DEMO_CUSTOMER, { id: 1041, item: 'Pour-over kettle', status: 'delivered', totalCents: 6400 }],
  [DEMO_CUSTOMER, { id: 1042, item: 'Burr grinder', status: 'delivered', totalCents: 25000 }],
  [DEMO_CUSTOMER, { id: 1043, item: 'Paper filters', status: 'shipped', totalCents: 900 }],
  [DEMO_CUSTOMER, { id: 1044, item: 'Espresso machine', status: 'placed', totalCents: 89000 }],
  ['another', { id: 2001, item: 'Milk jug', status: 'delivered', totalCents: 1800 }],
];

/** Stands where a database would: the orders are in memory, and start afresh with the process. */
@Injectable()
export class OrdersService {
  private readonly rows = new Map(
    SEED.map(([customerId, order]) => [order.id, { customerId, order: { ...order, refundedCents: 0 } }]),
  );

  belongsTo(id: number, customerId: string): boolean {
    return this.rows.get(id)?.customerId === customerId;
  }

  list(customerId: string, { status, page, pageSize }: OrderQuery): OrderPage {
    const orders = [...this.rows.values()]
      .filter((row) => row.customerId === customerId && (!status || row.order.status === status))
      .map(({ order }) => order);
    return { orders: orders.slice((page - 1) * pageSize, page * pageSize), page, total: orders.length };
  }

  get(id: number): Order {
    const row = this.rows.get(id);
    if (!row) throw new NotFoundException(`There is no order ${id}.`);
    return row.order;
  }

  refund(id: number, amountCents?: number): Order {
    const order = this.get(id);
    const left = order.totalCents - order.refundedCents;
    if (left === 0 || (amountCents ?? 0) > left)
      throw new ConflictException(`Order ${id} has ${left} cents left to refund.`);
    order.refundedCents += amountCents ?? left;
    if (order.refundedCents === order.totalCents) order.status = 'refunded';
    return order;
  }
}
