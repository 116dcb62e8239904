import {
  ambiguous,
  parseJson,
  valueOf,
  whyNotJson,
  type FoundData,
  jsonInProse,
} from '../../content/find-data.js';
import { accepts, isJsonMediaType } from '../../content/media-type.js';
import { ownWords } from '../../content/own-words.js';
import { filesIn, hasFile } from '../../content/parts.js';
import type { IncomingFile } from '../../content/incoming-file.js';
import { FileError, incomingFile } from '../../content/read-file.js';
import { yieldBeforeBlocking, SMALL_BYTES, type JsonDownload } from '../../platform/back-pressure/index.js';
import { answerData, type Objection } from '../../tasks/questions/index.js';
import { lacksSecretOf } from '../../tasks/secrets/index.js';
import type { InputRules, RunServices } from '../../tasks/workflow/index.js';
import { timeOfId } from '../../tasks/format/index.js';
import { parseForRun, type Recorder, type TaskFold } from '../../tasks/state/index.js';
import { A2aError, quote } from '../../wire/errors.js';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import type { Problem } from '../../wire/problem.js';
import type { Part } from '../../wire/types.js';
import type { InputDefinition } from '../declaration/index.js';

/** A JSON file is read while its request waits. */
const JSON_FILE_MS = 30_000;

const NOT_KEPT = 'its secret fields were not stored: send the whole input again';

/** Valid input, and the JSON that it was made from. Unlike the task's copy, that has its secrets. */
export interface CheckedInput {
  value: unknown;
  json?: JsonValue;
}

/** Finds a skill's input in a message, and checks it. */
export class SkillInput implements InputRules {
  constructor(
    private readonly definition: InputDefinition,
    private readonly mediaType: string | undefined,
    private readonly services: RunServices,
  ) {}

  get schema(): JsonObject | undefined {
    return this.definition.data?.contract.inputSchema;
  }

  get isOptional(): boolean {
    return this.definition.data?.optional ?? true;
  }

  /** Whether it has a default that a run must store, so that the value from `check` will not do. */
  get generates(): boolean {
    return this.definition.data?.contract.generates ?? false;
  }

  /** The data that `read` would find in a first message, if that needs no download. */
  peek(parts: readonly Part[]): JsonValue | undefined {
    return valueOf(this.find(parts) ?? (this.isOptional ? undefined : this.findInProse(parts)));
  }

  /** JSON inside prose counts only where the caller would otherwise be asked, since the words may just quote it. */
  async read(parts: readonly Part[], earlier: JsonValue | undefined, room: JsonDownload): Promise<FoundData> {
    const found = this.find(parts) ?? (await this.readJsonFile(parts, room));
    if (found) return found;
    const isNeeded =
      earlier === undefined ? !this.isOptional : !hasFile(parts) || !(await this.isValid(earlier));
    return isNeeded ? this.findInProse(parts) : undefined;
  }

  async check(fold: TaskFold, parts: readonly Part[], found: FoundData): Promise<CheckedInput | Objection> {
    const { data } = this.definition;
    const json = found ? valueOf(found) : fold.data;
    const problems = this.fileProblems(fold.input.parts);
    const aboutFiles = problems.length;
    let value: unknown;
    if (data) {
      // Checking megabytes holds the event loop, as storing them has just done.
      if (fold.bytes > SMALL_BYTES) await yieldBeforeBlocking();
      // Words in place of a yes are no attempt at new data.
      const unusable = found
        ? found.problem
        : fold.question?.kind !== 'confirm' && this.whyNone(parts, fold.data);
      const verdict = unusable || json === undefined ? undefined : await data.contract.parse(json);
      if (unusable) problems.unshift({ pointer: '', message: unusable });
      else if (this.lacksSecret(json)) problems.unshift({ pointer: '', message: NOT_KEPT });
      else if (verdict?.ok) value = verdict.value;
      else if (verdict) problems.unshift(...verdict.problems);
    }
    return problems.length > 0 ? { problems, onlyFiles: problems.length === aboutFiles } : { value, json };
  }

  /** Whether this is stored input, and had a secret that no task keeps. */
  lacksSecret(data: JsonValue | undefined): boolean {
    return lacksSecretOf(this.schema, data);
  }

  /** These files as an upload reads them. */
  uploads(parts: readonly Part[]): IncomingFile[] {
    const { outbound, limits } = this.services;
    const access = { outbound, maxBytes: limits.fileBytes, signal: () => new AbortController().signal };
    return parts.map((part) => incomingFile(part, access));
  }

  /** Whether the parts hold valid data, and not just inside prose. */
  async validates(parts: readonly Part[]): Promise<boolean> {
    const value = valueOf(this.find(parts));
    return value !== undefined && this.isValid(value);
  }

  /** Whether a task could begin with these parts, or with them and this data, and not have to ask. */
  async isWhole(parts: readonly Part[], data = valueOf(this.find(parts))): Promise<boolean> {
    const { min = 0, max = Infinity } = this.definition.files ?? {};
    const files = this.files(parts).length;
    if (files < min || files > max) return false;
    return data === undefined ? this.isOptional || this.dataFiles(parts).length > 0 : this.isValid(data);
  }

  async isCompletedBy(parts: readonly Part[], fold: TaskFold): Promise<boolean> {
    const found = this.schema && (this.find(parts) ?? this.findInProse(parts));
    if (found?.problem !== undefined || (!found && !hasFile(parts))) return false;
    const kept = this.dataFiles(parts).length > 0 ? undefined : fold.data;
    return this.isWhole(filesIn(hasFile(parts) ? parts : fold.input.parts), found ? found.value : kept);
  }

  /** The input of a run, from its task. The schema may have changed since it was taken. */
  async restore(run: Recorder, data: JsonValue | undefined): Promise<{ value: unknown } | Objection> {
    const declared = this.definition.data;
    if (!declared || (data === undefined && declared.optional)) return { value: undefined };
    const { id, retry } = run.fold;
    const verdict = await parseForRun(
      run,
      ['input', run.fold.data],
      declared.contract,
      data ?? null,
      timeOfId(retry?.keysOf ?? id),
    );
    return verdict.ok ? { value: verdict.value } : { problems: verdict.problems };
  }

  /** The parts that are the skill's files. A JSON file that `accept` leaves out is data. */
  files(parts: readonly Part[]): Part[] {
    return filesIn(parts).filter((part) => !this.isDataFile(part));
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
    return filesIn(parts).filter((part) => this.isDataFile(part));
  }

  /** Only JSON of the kind that the skill takes, so that a footnote such as "[1]" is no input. */
  private findInProse(parts: readonly Part[]): FoundData {
    const json = this.schema && jsonInProse(ownWords(parts), this.services.limits);
    if (!json || json.problem !== undefined) return undefined;
    const kind = Array.isArray(json.value) ? 'array' : 'object';
    return [this.schema?.type ?? kind].flat().includes(kind) ? { value: json.value } : undefined;
  }

  private async isValid(data: JsonValue): Promise<boolean> {
    return (await this.definition.data?.contract.parse(data))?.ok ?? true;
  }

  /** What to say of a message that brought no data. */
  private whyNone(parts: readonly Part[], earlier: JsonValue | undefined): string | undefined {
    if (this.definition.data?.optional) return undefined;
    const { limits } = this.services;
    const broken = whyNotJson(parts, limits);
    if (broken !== undefined || earlier !== undefined) return broken;
    return (
      jsonInProse(ownWords(parts), limits)?.problem ??
      'the input is missing: send it as a data part, or as JSON in the text'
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

  private async readJsonFile(parts: readonly Part[], room: JsonDownload): Promise<FoundData> {
    const candidates = this.dataFiles(parts);
    if (candidates.length > 1) return ambiguous(candidates.length, 'JSON files');
    if (!candidates[0]) return undefined;
    const { outbound, limits } = this.services;
    const maxBytes = Math.min(limits.fileBytes, limits.requestBytes);
    const file = incomingFile(candidates[0], {
      outbound,
      maxBytes,
      makeRoom: (bytes) => room.reach(bytes, maxBytes),
      signal: () => AbortSignal.timeout(JSON_FILE_MS),
    });
    try {
      const text = await file.text();
      if (text.length > SMALL_BYTES / 16) await yieldBeforeBlocking();
      const value = parseJson(text, limits);
      return value instanceof SyntaxError
        ? { problem: `the file ${quote(file.name)} is not valid JSON: ${value.message}` }
        : { value };
    } catch (error) {
      if (error instanceof A2aError) throw error;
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
