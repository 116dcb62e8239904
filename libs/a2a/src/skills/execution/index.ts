export { Skill } from './skill.js';
