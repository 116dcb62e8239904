export type { ExtractRequest, RoutableSkill, Route, RouterContext, SkillRouter } from './skill-router.js';
export { namedSkill, SkillSet, type Picked } from './skill-set.js';
