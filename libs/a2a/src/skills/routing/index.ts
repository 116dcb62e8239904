export type { ExtractRequest } from '../../tasks/intake/index.js';
export type { RoutableSkill, Route, RouterContext, SkillRouter } from './skill-router.js';
export { namedSkill, SkillSet, type Placed } from './skill-set.js';
