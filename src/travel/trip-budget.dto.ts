import { IsIn, IsInt, IsNumber, IsString } from 'class-validator';

/** What a trip costs one person. */
export class TripBudget {
  @IsString()
  destination!: string;

  @IsInt()
  days!: number;

  @IsIn(['USD'])
  currency!: 'USD';

  @IsNumber()
  flight!: number;

  @IsNumber()
  hotel!: number;

  @IsNumber()
  activities!: number;

  @IsNumber()
  total!: number;
}
