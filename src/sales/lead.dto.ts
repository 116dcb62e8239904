import { Type } from 'class-transformer';
import { IsEmail, IsNotEmpty, IsNumber, IsOptional, IsString, Min, ValidateNested } from 'class-validator';
import { JsonSchema } from 'nest-a2a';

export class Contact {
  @IsOptional()
  @IsEmail()
  email?: string;

  @IsOptional()
  @IsString()
  phone?: string;
}

export class Lead {
  @IsString()
  @IsNotEmpty()
  leadId!: string;

  @IsString()
  @IsNotEmpty()
  company!: string;

  @IsString()
  @IsNotEmpty()
  industry!: string;

  @JsonSchema({ description: 'What the deal is likely to be worth, in rupiah.' })
  @Min(0)
  @IsNumber()
  estimatedValue!: number;

  @IsOptional()
  @ValidateNested()
  @Type(() => Contact)
  contact?: Contact;

  @JsonSchema({ description: 'Where the lead came from, such as referral, event or website.' })
  @IsOptional()
  @IsString()
  source?: string;
}
