import {
  Body,
  Controller,
  Get,
  Param,
  ParseIntPipe,
  Post,
  Query,
  UseGuards,
  UsePipes,
  ValidationPipe,
} from '@nestjs/common';
import { ApiCreatedResponse, ApiOkResponse, ApiOperation, ApiParam } from '@nestjs/swagger';
import { RouteSkill } from 'nest-a2a';
import { CustomerGuard, CustomerId } from './customer.guard.js';
import { Order, OrderPage, OrderQuery, RefundDto } from './order.dto.js';
import { OrdersService } from './orders.service.js';
import { OwnsOrderGuard } from './owns-order.guard.js';

const ORDER_NUMBER = { name: 'id', description: 'The order number.', example: 1042 };

/** An ordinary REST API. `@RouteSkill` is all that makes it an agent too. */
@Controller('orders')
@UseGuards(CustomerGuard)
@UsePipes(new ValidationPipe({ transform: true, whitelist: true, forbidNonWhitelisted: true }))
export class OrdersController {
  constructor(private readonly orders: OrdersService) {}

  @Get()
  @ApiOperation({ summary: 'Lists your orders, a page at a time.' })
  @ApiOkResponse({ type: OrderPage })
  @RouteSkill()
  listOrders(@CustomerId() customerId: string, @Query() query: OrderQuery): OrderPage {
    return this.orders.list(customerId, query);
  }

  @Get(':id')
  @UseGuards(OwnsOrderGuard)
  @ApiOperation({ summary: 'Shows one order and its status.' })
  @ApiParam(ORDER_NUMBER)
  @ApiOkResponse({ type: Order })
  @RouteSkill()
  getOrder(@Param('id', ParseIntPipe) id: number): Order {
    return this.orders.get(id);
  }

  @Post(':id/refund')
  @UseGuards(OwnsOrderGuard)
  @ApiOperation({ summary: 'Refunds an order, in whole or in part.' })
  @ApiParam(ORDER_NUMBER)
  @ApiCreatedResponse({ type: Order })
  @RouteSkill()
  refundOrder(@Param('id', ParseIntPipe) id: number, @Body() { amountCents }: RefundDto): Order {
    return this.orders.refund(id, amountCents);
  }
}
