export { detailsOf, reportErrors, reportIssues } from './pipe-refusals.js';
export {
  asRouteRequest,
  carryBack,
  markAsPost,
  hostFilter,
  inputText,
  type RouteRequest,
} from './route-request.js';
export { PLACES, protectingRoute, wholeRoute, type SkillRoute } from './skill-route.js';
export { apiDescription, apiResultContract } from './swagger.js';
