// Compares the declarations of each entry point with its report in api/. With --update, rewrites the reports.
import { mkdirSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { CompilerState, Extractor, ExtractorConfig } from '@microsoft/api-extractor';

const update = process.argv.includes('--update');
const { exports } = JSON.parse(readFileSync('package.json', 'utf8'));
for (const folder of ['api', '.cache/api']) mkdirSync(folder, { recursive: true });

const entries = Object.entries(exports).filter(([, { types }]) => types);
const files = entries.map(([, { types }]) => resolve(types));
const compilerOptions = {
  module: 'nodenext',
  target: 'ES2023',
  strict: true,
  skipLibCheck: true,
  types: ['node'],
};
/** One program for all entry points, since most of the work is to read the types of their peers. */
let compilerState;

for (const [entry, { types }] of entries) {
  const name = entry === '.' ? 'index' : entry.slice(2);
  const config = ExtractorConfig.prepare({
    packageJsonFullPath: resolve('package.json'),
    configObjectFullPath: undefined,
    configObject: {
      projectFolder: resolve('.'),
      mainEntryPointFilePath: resolve(types),
      compiler: { overrideTsconfig: { compilerOptions, files } },
      newlineKind: 'lf',
      apiReport: {
        enabled: true,
        reportFileName: name,
        reportFolder: resolve('api'),
        reportTempFolder: resolve('.cache/api'),
        // A type that an export uses is part of the API even where it has no name of its own there.
        includeForgottenExports: true,
      },
      messages: { extractorMessageReporting: { default: { logLevel: 'none' } } },
    },
  });
  compilerState ??= CompilerState.create(config);
  const { apiReportChanged, errorCount } = Extractor.invoke(config, {
    compilerState,
    localBuild: update,
    messageCallback: (message) => (message.handled = message.logLevel !== 'error'),
  });
  if (errorCount > 0 || (apiReportChanged && !update)) {
    console.error(
      `The API of ${entry} has changed: compare api/${name}.api.md with .cache/api. If no program breaks, run again with --update.`,
    );
    process.exitCode = 1;
  }
  if (/(:|<|\|) ?any\b/.test(readFileSync(`.cache/api/${name}.api.md`, 'utf8'))) {
    console.error(`The API of ${entry} has an \`any\`.`);
    process.exitCode = 1;
  }
}
