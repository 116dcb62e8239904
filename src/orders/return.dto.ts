import { IsBoolean, IsInt, IsNotEmpty, IsOptional, IsString } from 'class-validator';

export class ReturnRequest {
  @IsInt() orderId!: number;
  @IsString() @IsNotEmpty() reason!: string;
}

export class Approval {
  @IsBoolean() approved!: boolean;
}

export class Settlement {
  @IsString() @IsNotEmpty() reference!: string;
}

export class Payout {
  @IsInt() orderId!: number;
  @IsInt() cents!: number;
  /** The bank's, unless it has not confirmed the payout within a day. */
  @IsOptional() @IsString() reference?: string;
}
