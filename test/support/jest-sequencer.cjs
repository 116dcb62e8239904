const { default: TestSequencer } = require('@jest/test-sequencer');

/** The files that take the most CPU, with their processes, from the longest down. */
const BUSY = [
  'limits/memory',
  'limits/limits',
  'replay/programs',
  'wire-fuzz',
  'langgraph/crash',
  'ai/crash',
  'fair-shares',
  'parent-process',
  'langgraph/providers',
  'routes/laws',
  'cli/cli',
  'people/isolation',
  'test-client',
  'contracts/laws',
  'cli/sample',
  'ai/schemas',
  'contracts/builds',
  'stores/migration',
  'sample-production',
];

/** Those that wait longest, for leases, alarms or time-outs. */
const WAITING = [
  'replay/stuck',
  'child-commits',
  'client/peers',
  'format-2',
  'client/calls',
  'format-1-states',
  'protocol/grpc',
  'remote-commits',
  'client/reach',
  'replay/retry',
  'moved-commits',
  'tasks-extension',
  'replay/repeats',
  'client/scripted',
  'loose-ends',
  'replay/rules',
  'silent-storage',
  'people/races',
  'services/s3',
];

/** After the files that have failed, takes one of each list in turn: no core is then idle, and no long file ends the run alone. */
module.exports = class extends TestSequencer {
  sort(tests) {
    const rank = (test) => {
      const places = [BUSY, WAITING].map((names) =>
        names.findIndex((name) => test.path.endsWith(`/${name}.spec.ts`)),
      );
      const place = Math.max(...places);
      return this.hasFailed(test) ? -1 : place >= 0 ? place : BUSY.length + WAITING.length;
    };
    return super.sort(tests).toSorted((a, b) => rank(a) - rank(b));
  }
};
