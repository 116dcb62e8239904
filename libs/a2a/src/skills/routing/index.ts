export type { RoutableSkill, Route, SkillRouter } from './skill-router.js';
export { namedSkill, SkillSet, type Picked } from './skill-set.js';
