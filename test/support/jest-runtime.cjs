// Jest gives each test file a sandbox of its own, and finds, reads and compiles some 2,000 modules again for each.
// This runtime does that once in each worker. Every sandbox still runs every module anew, so files share no state.
const { setFlagsFromString } = require('node:v8');
const { Script } = require('node:vm');
const { default: JestRuntime } = require('jest-runtime');

// V8 would drop the bytecode of a function that has not run for a while, and compile it again for the next file.
setFlagsFromString('--no-flush-bytecode');
// Optimised code is lost with its sandbox, so only the hottest functions repay the work. This is nine times the default.
setFlagsFromString('--interrupt-budget=600000');

const packageFiles = new Map();
const scripts = new Map();
const paths = new Map();

/** Files outside `node_modules` change in watch mode. */
const isInstalled = (path) => path.includes('node_modules');

function remembered(cache, key, find) {
  if (!cache.has(key)) cache.set(key, find());
  return cache.get(key);
}

module.exports = class extends JestRuntime {
  constructor(config, environment, ...rest) {
    super(config, environment, ...rest);
    const { executor, transformCache, _resolution: resolution } = this;

    for (const method of ['resolveCjs', 'getCjsMockModule']) {
      const resolve = resolution[method].bind(resolution);
      resolution[method] = (from, name) =>
        remembered(paths, `${method} ${from} ${name}`, () => resolve(from, name));
    }

    const transform = transformCache.transform.bind(transformCache);
    const { sourceMaps } = transformCache;
    transformCache.transform = (path, options) => {
      if (!isInstalled(path)) return transform(path, options);
      const { code, map } = remembered(packageFiles, path, () => ({
        code: transform(path, options),
        map: sourceMaps.get(path),
      }));
      if (map) sourceMaps.set(path, map);
      return code;
    };

    // A `Script`, unlike the function that Jest compiles, belongs to no sandbox.
    const head = `(function (${executor.injectedModuleParameters.join(', ')}) {\n`;
    executor.compile = (source, filename) => {
      if (scripts.get(filename)?.source !== source) {
        const code = `${head}${source.replace(/^#!/, '//')}\n})`;
        scripts.set(filename, { source, script: new Script(code, { filename, lineOffset: -1 }) });
      }
      const context = environment.getVmContext();
      return context && scripts.get(filename).script.runInContext(context);
    };
  }
};
