import { execFile } from 'node:child_process';
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';
import ts from 'typescript';

export interface Cli {
  /** The command's working directory. It is inside the repository, so that packages resolve from it. */
  directory: string;
  /** Every package that the command imports. */
  packages: string[];
  run(...args: string[]): Promise<{ code: number; stdout: string; stderr: string }>;
  remove(): Promise<void>;
}

/** Builds the `nest-a2a` command from its source, to be run as a process of its own. */
export async function buildCli(): Promise<Cli> {
  await mkdir('.cache', { recursive: true });
  const directory = await mkdtemp(resolve('.cache/cli-'));
  const outfile = join(directory, 'main.mjs');
  const { metafile } = await build({
    entryPoints: ['libs/a2a/src/cli/main.ts'],
    outfile,
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    metafile: true,
  });
  const imports = Object.values(metafile.outputs).flatMap((output) => output.imports.map(({ path }) => path));
  return {
    directory,
    packages: [...new Set(imports)].filter((name) => !name.startsWith('node:')).sort(),
    run: (...args) =>
      new Promise((done) => {
        execFile(process.execPath, [outfile, ...args], { cwd: directory }, (error, stdout, stderr) =>
          done({ code: error ? Number(error.code ?? -1) : 0, stdout, stderr }),
        );
      }),
    remove: () => rm(directory, { recursive: true }),
  };
}

/** What the compiler, with the repository's strict settings, finds wrong in these files. */
export function compileErrors(...files: string[]): string[] {
  const { config } = ts.readConfigFile('tsconfig.json', (path) => ts.sys.readFile(path));
  const { options } = ts.parseJsonConfigFileContent(config, ts.sys, resolve('.'));
  // Like `tsc`, this reads only the comments that can bear on an error.
  const host = {
    ...ts.createCompilerHost(options),
    jsDocParsingMode: ts.JSDocParsingMode.ParseForTypeErrors,
  };
  const program = ts.createProgram(files, { ...options, noUnusedLocals: true }, host);
  return files
    .flatMap((file) => ts.getPreEmitDiagnostics(program, program.getSourceFile(file)))
    .map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n'));
}
