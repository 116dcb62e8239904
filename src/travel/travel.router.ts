import { Injectable } from '@nestjs/common';
import { partsToText, type Message, type SkillRouter } from 'nest-a2a';
import { BUDGET_AS_LEVEL } from './preferences.js';

const SKILL_WORDS = Object.entries({
  'file-based-planning': /\b(file|download\w*|document|markdown|attachment|save(?! money| on))\b/,
  'itinerary-export': /\b(structured|json|machine[ -]readable|data|export)\b/,
  'trip-budget': /\b(how (much|expensive)|(?<!low[ -])costs?|prices?|budget|estimate)\b/,
});

/** Picks a skill from the caller's words. With no match, the default skill takes the message. */
@Injectable()
export class TravelRouter implements SkillRouter {
  route({ parts }: Message): { skillId: string } | undefined {
    const text = partsToText(parts).toLowerCase().replace(BUDGET_AS_LEVEL, '');
    const match = SKILL_WORDS.find(([, words]) => words.test(text));
    return match && { skillId: match[0] };
  }
}
