export { detailsOf, reportErrors, reportIssues } from './pipe-refusals.js';
export type { RouteRequest } from './route-input.js';
export { multipart } from './url-values.js';
export { PLACES, skillRoute, type SkillRoute } from './skill-route.js';
export { apiDescription, apiResultContract } from './swagger.js';
export { blanked } from './credentials.js';
export { CREDENTIAL } from './input-layout.js';
