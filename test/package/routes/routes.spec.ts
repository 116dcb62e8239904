import { checkRoutes } from './check-routes.js';

it(
  'serves a route as a skill, as the project’s test runner compiles it',
  () => expect(checkRoutes(false)).resolves.toBeUndefined(),
  120_000,
);
