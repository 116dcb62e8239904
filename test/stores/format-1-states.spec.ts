import { restoreSqlite } from '../support/dumps/restore.js';
import { describeShopStates } from '../support/dumps/shop-states.js';

describeShopStates(1, 'sqlite', restoreSqlite);
