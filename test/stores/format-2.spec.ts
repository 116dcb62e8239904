import { describeBankStates } from '../support/dumps/bank-states.js';
import { describeReceiptsStates } from '../support/dumps/receipts-states.js';
import { describeDoubtsStates } from '../support/dumps/doubts-states.js';
import { describeFamiliesStates } from '../support/dumps/families-states.js';
import { restoreSqlite } from '../support/dumps/restore.js';
import { describeSecretsStates } from '../support/dumps/secrets-states.js';
import { describeShopStates } from '../support/dumps/shop-states.js';
import { describeToolsStates } from '../support/dumps/tools-states.js';

describeShopStates(2, 'sqlite', restoreSqlite);
describeBankStates('sqlite', restoreSqlite);
describeDoubtsStates('sqlite', restoreSqlite);
describeReceiptsStates('sqlite', restoreSqlite);
describeFamiliesStates('sqlite', restoreSqlite);
describeToolsStates('sqlite', restoreSqlite);
describeSecretsStates('sqlite', restoreSqlite);
