// Jest would find, compile and run some 2,000 modules again for each test file. Here a worker loads each package once,
// and `jest-setup.ts` resets the state that tests change in them. The repository's own modules run anew for each file.
const { setFlagsFromString } = require('node:v8');
const { Script } = require('node:vm');
const { default: JestRuntime } = require('jest-runtime');

// V8 would drop the bytecode of a function that has not run for a while, and compile it again for the next file.
setFlagsFromString('--no-flush-bytecode');
// Tests run much code briefly, so only the hottest functions repay optimisation. This is nine times the default.
setFlagsFromString('--interrupt-budget=600000');

const scripts = new Map();
const paths = new Map();
const sourceMaps = new Map();
/** The loaded modules that pass from file to file: those that tests require, and those that Jest does. */
let kept = [[], []];
/** The runtime of the file that is running. */
let current;

/** `jest-circus` holds the tests of one file. */
const isKept = (path) => /node_modules(?!.jest-circus)/.test(path);

function remembered(cache, key, find) {
  if (!cache.has(key)) cache.set(key, find());
  return cache.get(key);
}

module.exports = class extends JestRuntime {
  constructor(config, environment, ...rest) {
    super(config, environment, ...rest);
    // oxlint-disable-next-line typescript/no-this-alias
    current = this;
    const { executor, registries, transformCache, _resolution: resolution } = this;

    this.loaded = [registries.getActiveCjsRegistry(), registries.getInternalCjsRegistry()];
    for (const [index, modules] of this.loaded.entries())
      for (const [path, module] of kept[index]) modules.set(path, module);
    transformCache.sourceMaps = sourceMaps;

    for (const method of ['resolveCjs', 'getCjsMockModule']) {
      const resolve = resolution[method].bind(resolution);
      resolution[method] = (from, name) =>
        remembered(paths, `${method} ${from} ${name}`, () => resolve(from, name));
    }

    // A `Script`, unlike the function that Jest compiles, can run again. Its source changes in watch mode.
    const head = `(function (${executor.injectedModuleParameters.join(', ')}) {\n`;
    executor.compile = (source, filename) => {
      if (scripts.get(filename)?.source !== source) {
        const code = `${head}${source.replace(/^#!/, '//')}\n})`;
        scripts.set(filename, { source, script: new Script(code, { filename, lineOffset: -1 }) });
      }
      return scripts.get(filename).script.runInContext(environment.getVmContext());
    };
  }

  // A kept module has the `require` of the file that first loaded it, so these two pass its calls on.
  requireModuleOrMock(from, name) {
    return super.requireModuleOrMock.call(isKept(from) ? current : this, from, name);
  }

  requireInternalModule(from, name) {
    return super.requireInternalModule.call(current, from, name);
  }

  teardown() {
    kept = this.loaded.map((modules) => [...modules].filter(([path]) => isKept(path)));
    super.teardown();
  }
};
