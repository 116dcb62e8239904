// A test file that waits for leases to run out imports this first. A process that it forks needs `env: process.env`.
process.env.NEST_A2A_TEST_LEASE_MS = '3000';
