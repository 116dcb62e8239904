import { IsIn, IsInt, IsString, Max, Min } from 'class-validator';

const RECOMMENDATIONS = ['contact-now', 'nurture', 'deprioritize'] as const;

export class LeadScore {
  @IsString()
  leadId!: string;

  @IsInt()
  @Min(0)
  @Max(100)
  score!: number;

  @IsIn(RECOMMENDATIONS)
  recommendation!: (typeof RECOMMENDATIONS)[number];
}
