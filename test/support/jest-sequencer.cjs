const { default: TestSequencer } = require('@jest/test-sequencer');

/** The files that take longest, mostly in waiting for processes, leases or time-outs. */
const SLOW = [
  'limits/memory',
  'replay/programs',
  'limits/limits',
  'crash',
  'parent-process',
  'replay/stuck',
  'client/peers',
  'protocol/grpc',
  'wire-fuzz',
  'test-client',
  'fair-shares',
  'sample-production',
  'services/s3',
];

/** Until Jest has timed the files, it starts with the largest, and a slow one that is small would end the run alone. */
module.exports = class extends TestSequencer {
  sort(tests) {
    const rank = ({ path, duration }) => {
      const index = SLOW.findIndex((name) => path.endsWith(`/${name}.spec.ts`));
      return duration === undefined && index >= 0 ? index : SLOW.length;
    };
    return super.sort(tests).toSorted((a, b) => rank(a) - rank(b));
  }
};
