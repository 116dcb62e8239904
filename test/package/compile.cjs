// Compiles the app as `nest build` does with Swagger's plugin, without the weight of the CLI.
const { before } = require('@nestjs/swagger/plugin');
const ts = require('typescript');

const { fileNames, options } = ts.getParsedCommandLineOfConfigFile('tsconfig.build.json', {}, ts.sys);
const program = ts.createProgram(fileNames, { ...options, incremental: false, declaration: false });
program.emit(undefined, undefined, undefined, false, {
  before: [before({ introspectComments: true }, program)],
});
