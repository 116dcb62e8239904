import { IsBoolean, IsIn, IsNotEmpty, IsNumber, IsPositive, IsString, Max } from 'class-validator';

export class DiscountRequest {
  @IsString()
  @IsNotEmpty()
  leadId!: string;

  @IsPositive()
  @Max(100)
  @IsNumber()
  percent!: number;
}

export class Approval {
  @IsBoolean()
  approved!: boolean;
}

export class Discount extends DiscountRequest {
  @IsString()
  reservationId!: string;

  @IsIn(['reserved', 'confirmed', 'released'])
  status!: 'reserved' | 'confirmed' | 'released';
}
