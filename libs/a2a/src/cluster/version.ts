import manifest from 'bullmq/package.json' with { type: 'json' };

// The peer's range is open, or npm would not install this package beside the BullMQ that an app uses for its own queues.
// The cluster needs `Relay`, which may change in any minor release. Its files import BullMQ as a namespace, because a
// missing named export would stop the program before this could say why.
if (!manifest.version.startsWith('6.9.')) {
  throw new Error(
    `nest-a2a/bullmq needs bullmq 6.9, and ${manifest.version} is installed. Install bullmq@6.9, or leave out the ` +
      'option `cluster`: processes that share a store work without it.',
  );
}
