import {
  Body,
  Controller,
  Param,
  ParseIntPipe,
  Post,
  Query,
  Req,
  UseGuards,
  type ExecutionContext,
} from '@nestjs/common';
import { ApiOperation } from '@nestjs/swagger';
import { RouteSkill } from 'nest-a2a';
import { RefundDto } from './refund.dto.js';

class OwnsOrder {
  canActivate(context: ExecutionContext): boolean {
    return context.switchToHttp().getRequest<{ params: { id: string } }>().params.id !== '2';
  }
}

@Controller('orders')
@UseGuards(OwnsOrder)
export class OrdersController {
  @Post(':id/refund')
  @ApiOperation({ summary: 'Refunds an order.' })
  @RouteSkill()
  refund(
    @Param('id', ParseIntPipe) id: number,
    @Body() body: RefundDto,
    @Req() request: { url: string },
    @Query('notify') notify?: boolean,
  ): object {
    return { id, refunded: body.amountCents ?? 25_000, notify, url: request.url };
  }
}
