import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { Type } from 'class-transformer';
import { IsIn, IsInt, IsNotEmpty, IsOptional, IsString, Max, MaxLength, Min } from 'class-validator';

export const STATUSES = ['placed', 'shipped', 'delivered', 'refunded'] as const;
export type Status = (typeof STATUSES)[number];

export class Order {
  @ApiProperty({ example: 1042 }) id!: number;
  @ApiProperty({ example: 'Burr grinder' }) item!: string;
  @ApiProperty({ enum: STATUSES }) status!: Status;
  @ApiProperty({ description: 'What was paid, in cents.' }) totalCents!: number;
  @ApiProperty({ description: 'What has been paid back, in cents.' }) refundedCents!: number;
}

export class OrderPage {
  @ApiProperty({ type: [Order] }) orders!: Order[];
  @ApiProperty() page!: number;
  @ApiProperty({ description: 'The number of orders on all pages.' }) total!: number;
}

export class OrderQuery {
  @ApiPropertyOptional({ enum: STATUSES })
  @IsOptional()
  @IsIn(STATUSES)
  status?: Status;

  @ApiPropertyOptional({ default: 1 })
  @IsOptional()
  @Type(() => Number)
  @IsInt()
  @Min(1)
  page: number = 1;

  @ApiPropertyOptional({ default: 20 })
  @IsOptional()
  @Type(() => Number)
  @IsInt()
  @Min(1)
  @Max(100)
  pageSize: number = 20;
}

export class RefundDto {
  @ApiProperty({ example: 'It arrived broken.' })
  @IsString()
  @IsNotEmpty()
  @MaxLength(500)
  reason!: string;

  @ApiPropertyOptional({
    description: 'In CENTS: 5 dollars is 500. Default: all that has not been paid back yet.',
  })
  @IsOptional()
  @IsInt()
  @Min(1)
  amountCents?: number;
}
