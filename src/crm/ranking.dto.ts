import { Type } from 'class-transformer';
import { IsArray, IsNotEmpty, IsNumber, IsString, ValidateNested } from 'class-validator';
import { JsonSchema } from 'nest-a2a';
import { LeadScore } from '../sales/lead-score.dto.js';

export class ProspectQuery {
  @JsonSchema({ examples: ['logistics'] })
  @IsString()
  @IsNotEmpty()
  industry!: string;
}

export class ScoredProspect extends LeadScore {
  @IsString()
  company!: string;

  @IsNumber()
  estimatedValue!: number;
}

export class Ranking extends ProspectQuery {
  @JsonSchema({ description: 'The highest score first.' })
  @IsArray()
  @ValidateNested({ each: true })
  @Type(() => ScoredProspect)
  prospects!: ScoredProspect[];
}
