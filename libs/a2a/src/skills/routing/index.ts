export type { ExtractRequest, RoutableSkill, Route, RouterContext, SkillRouter } from './skill-router.js';
export { namedSkill, SkillSet, type Placed } from './skill-set.js';
