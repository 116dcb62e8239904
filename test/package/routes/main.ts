import { checkRoutes } from './check-routes.js';

void checkRoutes(true);
