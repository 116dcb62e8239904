import { checkRoutes } from './check-routes.js';

it(
  'serves a route as a skill, when SWC has compiled it',
  () => expect(checkRoutes(false)).resolves.toBeUndefined(),
  120_000,
);
