import { jsonSchema, type Tool } from 'ai';
import {
  dataPart,
  describeEmitData,
  describeEmitFile,
  filePart,
  type FileArguments,
} from '../input/emit-tools.js';
import { checkKnown } from '../../platform/settings/known-options.js';
import { readPart } from '../../wire/read/part.js';
import { taskIn } from './durable-tools.js';

/** The tool with which a model under `runAgent` sends the caller any JSON, labelled with `mediaType`. */
export function emitDataPartTool(options: { mediaType?: string } = {}): Tool<{ data: unknown }, string> {
  checkKnown(options, { mediaType: true }, 'emitDataPartTool');
  const { mediaType } = options;
  const { description, schema } = describeEmitData(mediaType);
  return {
    description,
    inputSchema: jsonSchema(schema),
    execute: ({ data }, call) => emit(dataPart(data, mediaType), call),
  };
}

/** The tool with which a model under `runAgent` sends the caller a file. */
export function emitFilePartTool(): Tool<Record<string, string>, string> {
  const { description, schema } = describeEmitFile();
  return {
    description,
    inputSchema: jsonSchema(schema),
    strict: false,
    execute: (file, options) => emit(filePart(file as unknown as FileArguments), options),
  };
}

async function emit(part: object, options: object): Promise<string> {
  const task = taskIn(options);
  if (!task) throw new Error('This tool works only under runAgent, which gives it a task to send to.');
  await task.emit({ parts: [readPart(JSON.parse(JSON.stringify(part)), 'part')] });
  return 'Sent.';
}
