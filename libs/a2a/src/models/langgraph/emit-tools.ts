import { DynamicStructuredTool, tool, type StructuredToolInterface } from '@langchain/core/tools';
import {
  dataPart,
  describeEmitData,
  describeEmitFile,
  filePart,
  type FileArguments,
} from '../input/emit-tools.js';
import { checkKnown } from '../../platform/settings/known-options.js';
import { isJsonObject } from '../../wire/json.js';

/** Takes the data as a value too, which the check of its schema would refuse. */
class DataTool extends DynamicStructuredTool {
  override call(...[input, ...rest]: Parameters<DynamicStructuredTool['call']>): Promise<never> {
    const isValue = isJsonObject(input) && typeof input.data === 'object';
    return super.call(isValue ? { data: JSON.stringify(input.data) } : input, ...rest) as Promise<never>;
  }
}

/** The tool `emit_data_part`, with which a model sends the caller any JSON, labelled with `mediaType`. */
export function emitDataPartTool(options: { mediaType?: string } = {}): StructuredToolInterface {
  checkKnown(options, { mediaType: true }, 'emitDataPartTool');
  const { mediaType } = options;
  return new DataTool({
    ...describeEmitData(mediaType),
    func: async ({ data }: { data: string }) => JSON.stringify(dataPart(data, mediaType)),
  });
}

/** The tool `emit_file_part`, with which a model sends the caller a file. */
export function emitFilePartTool(): StructuredToolInterface {
  return tool((file: FileArguments) => JSON.stringify(filePart(file)), describeEmitFile());
}
