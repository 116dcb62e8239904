import { Type } from 'class-transformer';
import { IsArray, IsInt, IsOptional, IsString, ValidateNested } from 'class-validator';
import { JsonSchema } from 'nest-a2a';
import { LeadScore } from './lead-score.dto.js';

export class RowError {
  @JsonSchema({ description: 'The number that a spreadsheet shows beside the row.' })
  @IsInt()
  row!: number;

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

  @JsonSchema({ description: 'The columns that were left out of the scores. Absent if there are none.' })
  @IsOptional()
  @IsArray()
  @IsString({ each: true })
  unusedColumns?: string[];
}
