import { type CanActivate, type ExecutionContext, ForbiddenException, Injectable } from '@nestjs/common';
import type { CustomerRequest } from './customer.guard.js';
import { OrdersService } from './orders.service.js';

/** Reads `:id`, and knows nothing of A2A. */
@Injectable()
export class OwnsOrderGuard implements CanActivate {
  constructor(private readonly orders: OrdersService) {}

  canActivate(context: ExecutionContext): boolean {
    const { params, customerId } = context.switchToHttp().getRequest<CustomerRequest>();
    if (this.orders.belongsTo(Number(params.id), customerId)) return true;
    throw new ForbiddenException('You have no order with this number.');
  }
}
