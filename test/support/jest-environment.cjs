// Jest's environment for Node, with one sandbox for all the files of a worker, in which the packages stay loaded.
const { AsyncLocalStorage } = require('node:async_hooks');
const vm = require('node:vm');
const { TestEnvironment } = require('jest-environment-node');

/** Those that the current test file has used. */
const storages = new Set();
for (const method of ['run', 'enterWith']) {
  const enter = AsyncLocalStorage.prototype[method];
  AsyncLocalStorage.prototype[method] = function (...args) {
    storages.add(this);
    return enter.apply(this, args);
  };
}

/** The symbols under which Jest keeps a file's tests and settings on the global object. */
const FILE_STATE = /^(JEST_STATE_SYMBOL|EVENT_HANDLERS|TEST_TIMEOUT_SYMBOL|.*RETRY.*)$/;

let shared;

module.exports = class extends TestEnvironment {
  constructor(...args) {
    if (shared) return shared;
    // Jest would put a proxy behind the sandbox's global object, which makes each use of a global slow.
    const { createContext } = vm;
    vm.createContext = () => createContext(vm.constants.DONT_CONTEXTIFY);
    try {
      super(...args);
    } finally {
      vm.createContext = createContext;
    }
    // oxlint-disable-next-line typescript/no-this-alias
    shared = this;
    const { process } = this.global;
    // Tests change `env`, and Jest wraps `exit` for each file.
    this.original = { env: process.env, variables: { ...process.env }, exit: process.exit.bind(process) };
  }

  /** Takes back what the file has changed, and keeps the sandbox. */
  async teardown() {
    // Before Node 24, a storage stays in use until it is disabled: each promise of every later file would get its value.
    for (const storage of storages) storage.disable();
    storages.clear();
    this.fakeTimersModern.useRealTimers();

    const { global } = this;
    const { env, exit, variables } = this.original;
    for (const name of Object.keys(env)) delete env[name];
    Object.assign(global.process, { env: Object.assign(env, variables), exit });
    for (const key of Object.getOwnPropertySymbols(global))
      if (FILE_STATE.test(key.description)) delete global[key];
    delete global.__coverage__;
  }
};
