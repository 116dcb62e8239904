import { IsInt, Min } from 'class-validator';

export class Chunks {
  @IsInt() @Min(1) count!: number;
  @IsInt() @Min(1) size!: number;
}

export function chunkText(index: number, size: number): string {
  return `${index} `.padStart(size, '.');
}
