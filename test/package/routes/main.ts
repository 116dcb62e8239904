import { checkRoutes } from './check-routes.js';

void checkRoutes(process.argv.includes('--swagger-plugin'));
