import { Type } from 'class-transformer';
import { IsArray, IsInt, IsString, ValidateNested } from 'class-validator';
import { LeadScore } from './lead-score.dto.js';

export class RowError {
  @IsInt()
  line!: number;

  @IsString()
  reason!: string;
}

export class ImportReport {
  @IsArray()
  @ValidateNested({ each: true })
  @Type(() => LeadScore)
  scores!: LeadScore[];

  @IsArray()
  @ValidateNested({ each: true })
  @Type(() => RowError)
  errors!: RowError[];
}
