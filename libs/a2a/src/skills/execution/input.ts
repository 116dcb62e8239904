import { ambiguous, parseJson, whyNotJson, type FoundData } from '../../content/find-data.js';
import { accepts, isJsonMediaType } from '../../content/media-type.js';
import { kindOf } from '../../content/parts.js';
import { FileError, incomingFile } from '../../content/read-file.js';
import { answerData, type Objection } from '../../tasks/questions/index.js';
import type { RunServices } from '../../tasks/run/index.js';
import type { TaskWriter } from '../../tasks/state/index.js';
import { A2aError, quote } from '../../wire/errors.js';
import type { JsonValue } from '../../wire/json.js';
import type { Problem } from '../../wire/problem.js';
import type { Part } from '../../wire/types.js';
import type { InputDefinition } from '../declaration/index.js';

/** A JSON file is read while its request waits. */
const JSON_FILE_MS = 30_000;

/** Finds a skill's input in a message, and checks it. */
export class SkillInput {
  constructor(
    private readonly definition: InputDefinition,
    private readonly mediaType: string | undefined,
    private readonly services: RunServices,
  ) {}

  /** Records the data in `parts`, or else what a router `supplied`, and checks the task's input as a whole. */
  async take(
    writer: TaskWriter,
    parts: readonly Part[],
    supplied?: JsonValue,
  ): Promise<{ value: unknown } | Objection> {
    const { data } = this.definition;
    const { fold } = writer;
    const problems = this.fileProblems(fold.input.parts);
    const aboutFiles = problems.length;
    let value: unknown;
    if (data) {
      const found =
        supplied === undefined ? (this.find(parts) ?? (await this.readJsonFile(parts))) : { value: supplied };
      if (found) this.record(writer, found);
      const unusable = found ? found.problem : this.whyNone(parts, fold.data);
      const verdict = unusable || fold.data === undefined ? undefined : await data.contract.parse(fold.data);
      if (unusable) problems.unshift({ pointer: '', message: unusable });
      else if (verdict?.ok) value = verdict.value;
      else if (verdict) problems.unshift(...verdict.problems);
    }
    return problems.length > 0 ? { problems, onlyFiles: problems.length === aboutFiles } : { value };
  }

  /** Whether these parts hold data that is valid input. */
  async validates(parts: readonly Part[]): Promise<boolean> {
    const found = this.find(parts);
    return (
      found !== undefined &&
      found.problem === undefined &&
      (await this.definition.data?.contract.parse(found.value))?.ok === true
    );
  }

  /** The input of a run that did not come with it. The schema may have changed since it was taken. */
  async restore(data: JsonValue | undefined): Promise<{ value: unknown } | Objection> {
    const declared = this.definition.data;
    if (!declared || (data === undefined && declared.optional)) return { value: undefined };
    const verdict = await declared.contract.parse(data ?? null);
    return verdict.ok ? { value: verdict.value } : { problems: verdict.problems };
  }

  /** The parts that are the skill's files. A JSON file that `accept` leaves out is data. */
  files(parts: readonly Part[]): Part[] {
    return parts.filter((part) => kindOf(part) === 'file' && !this.isDataFile(part));
  }

  private find(parts: readonly Part[]): FoundData {
    const found = answerData(parts, this.services.limits, this.mediaType);
    if (!found || found.problem !== undefined || parts.some((part) => part.data !== undefined)) return found;
    const files = this.dataFiles(parts).length;
    if (typeof found.value !== 'object' || found.value === null) {
      // A text such as "42" is just text, unless the skill needs such a value and nothing else has one.
      const { contract, optional } = this.definition.data ?? {};
      const type = contract?.inputSchema.type;
      return optional || files > 0 || type === 'object' || type === 'array' ? undefined : found;
    }
    return files > 0 ? ambiguous(files + 1, 'pieces of JSON in its text and its files') : found;
  }

  private dataFiles(parts: readonly Part[]): Part[] {
    return parts.filter((part) => kindOf(part) === 'file' && this.isDataFile(part));
  }

  private record(writer: TaskWriter, found: NonNullable<FoundData>): void {
    const { taskBytes } = this.services.limits;
    const value = found.problem === undefined ? found.value : undefined;
    const part = value === undefined ? -1 : writer.fold.input.parts.findIndex(({ data }) => data === value);
    if (!writer.add(part < 0 ? { type: 'data', value } : { type: 'data', part }, taskBytes)) {
      throw new A2aError('TooLarge', `The task would grow past limits.taskBytes (${taskBytes} bytes).`);
    }
  }

  /** What to say of a message that brought no data. */
  private whyNone(parts: readonly Part[], earlier: JsonValue | undefined): string | undefined {
    if (this.definition.data?.optional) return undefined;
    const broken = whyNotJson(parts, this.services.limits);
    return (
      broken ??
      (earlier === undefined
        ? 'the input is missing: send it as a data part, or as JSON in the text'
        : undefined)
    );
  }

  private isDataFile(part: Part): boolean {
    const { data, files } = this.definition;
    return (
      data !== undefined &&
      isJsonMediaType(part.mediaType) &&
      !(files && accepts(files.accept, part.mediaType))
    );
  }

  private async readJsonFile(parts: readonly Part[]): Promise<FoundData> {
    const candidates = this.dataFiles(parts);
    if (candidates.length > 1) return ambiguous(candidates.length, 'JSON files');
    if (!candidates[0]) return undefined;
    const { outbound, limits } = this.services;
    const maxBytes = Math.min(limits.fileBytes, limits.requestBytes);
    const file = incomingFile(candidates[0], {
      outbound,
      maxBytes,
      signal: () => AbortSignal.timeout(JSON_FILE_MS),
    });
    try {
      const value = parseJson(await file.text(), limits);
      return value instanceof SyntaxError
        ? { problem: `the file ${quote(file.name)} is not valid JSON: ${value.message}` }
        : { value };
    } catch (error) {
      return {
        problem: error instanceof FileError ? error.message : `the download of ${quote(file.name)} timed out`,
      };
    }
  }

  private fileProblems(parts: readonly Part[]): Problem[] {
    if (!this.definition.files) return [];
    const { accept, min, max } = this.definition.files;
    const files = this.files(parts);
    const types = accept.join(', ');
    const wrong = files.find((part) => !accepts(accept, part.mediaType));
    if (wrong) {
      const file = wrong.filename ? `The file ${quote(wrong.filename)}` : 'A file';
      const type = wrong.mediaType ? `the media type ${quote(wrong.mediaType)}` : 'no media type on its part';
      throw new A2aError('ContentTypeNotSupported', `${file} has ${type}, and this skill takes ${types}.`);
    }
    if (files.length >= min && files.length <= max) return [];
    const count = files.length < min ? min : max;
    const bound = min === max ? '' : files.length < min ? 'at least ' : 'at most ';
    const wanted = `${bound}${count} file${count === 1 ? '' : 's'}${types === '*/*' ? '' : ` (${types})`}`;
    return [{ pointer: '', message: `send ${wanted}; the message has ${files.length}` }];
  }
}
