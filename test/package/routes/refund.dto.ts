import { IsString } from 'class-validator';

export class RefundDto {
  @IsString()
  reason!: string;

  /** In cents. Only Swagger's plugin knows of this property. */
  amountCents?: number;
}
