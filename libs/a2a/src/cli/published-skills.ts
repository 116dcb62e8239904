export { publishedSkills, type PublishedSkill } from '../wire/published-skills.js';
