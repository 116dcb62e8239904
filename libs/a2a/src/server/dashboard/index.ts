export { resolveDashboard, type DashboardOptions } from './options.js';
export { dashboardSite } from './site.js';
