// Jest's environment for Node, without two costs that every line of a test would pay.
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

module.exports = class extends TestEnvironment {
  constructor(...args) {
    // Jest would put a proxy behind the sandbox's global object, which makes each use of a global slow.
    const { createContext } = vm;
    vm.createContext = () => createContext(vm.constants.DONT_CONTEXTIFY);
    try {
      super(...args);
    } finally {
      vm.createContext = createContext;
    }
  }

  async teardown() {
    // Before Node 24, a storage stays in use until it is disabled: each promise of every later file would get its value.
    for (const storage of storages) storage.disable();
    storages.clear();
    await super.teardown();
  }
};
