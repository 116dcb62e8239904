import { IsBoolean, IsNumber, IsString } from 'class-validator';
import { JsonSchema } from 'nest-a2a';
import { DiscountRequest } from '../sales/discount.dto.js';

export class Offer extends DiscountRequest {
  @IsString()
  company!: string;

  @IsBoolean()
  granted!: boolean;

  @JsonSchema({ description: 'What the prospect would pay, in rupiah.' })
  @IsNumber()
  price!: number;
}
