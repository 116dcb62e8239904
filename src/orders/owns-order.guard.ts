import { type CanActivate, type ExecutionContext, ForbiddenException, Injectable } from '@nestjs/common';
import { customerOf, type CustomerRequest } from './customer.guard.js';
import { OrdersService } from './orders.service.js';

/** Reads `:id`, and knows nothing of A2A. */
@Injectable()
export class OwnsOrderGuard implements CanActivate {
  constructor(private readonly orders: OrdersService) {}

  canActivate(context: ExecutionContext): boolean {
    const request = context.switchToHttp().getRequest<CustomerRequest>();
    if (this.orders.belongsTo(Number(request.params.id), customerOf(request))) return true;
    throw new ForbiddenException('You have no order with this number.');
  }
}
