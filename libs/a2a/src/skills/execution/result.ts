import { StreamableFile } from '@nestjs/common';
import { isContent, type ContentFields } from '../../content/content.js';
import { essenceOf, isJsonMediaType } from '../../content/media-type.js';
import { kindOf, type PartKind } from '../../content/parts.js';
import { discardContent, holdErrors } from '../../content/to-parts.js';
import { jsonCopy } from '../../wire/json.js';
import { AnyJson, contractFor, originOf, writeInstances, type Contract } from '../../contracts/index.js';
import { OutputError } from '../../tasks/exceptions.js';
import type { TaskFold } from '../../tasks/state/index.js';
import { isAppAnswer } from '../../tasks/format/index.js';
import {
  render,
  type Draft,
  type Rendered,
  type ResponseRules,
  type Run,
} from '../../tasks/workflow/index.js';
import type { Message, Part } from '../../wire/types.js';
import type { OutputDefinition, SkillDescription } from '../declaration/index.js';
import type { Serialized } from '../nest/index.js';

const HINT = 'An interceptor changed the value. If it is a response envelope, list it in skipInterceptors.';

/** Turns the values that a handler returns into the parts of `response`, in the form that this caller can read. */
export class SkillResult implements ResponseRules {
  private readonly dataType: string | undefined;
  private readonly wantsText: boolean;

  constructor(
    private readonly definition: OutputDefinition,
    skill: SkillDescription,
    private readonly run: Run,
  ) {
    const { fold } = run;
    const accepted = fold.request.acceptedOutputModes ?? [];
    const messages = callerMessages(fold);
    const sent = messages.flatMap(({ parts }) => parts.filter(isData));
    const isOwn = (mediaType: string | undefined): boolean => {
      const essence = mediaType?.includes('+') ? essenceOf(mediaType) : undefined;
      return (
        essence !== undefined &&
        [skill.input, skill.output].some((side) => side?.mediaType.toLowerCase() === essence)
      );
    };
    const typed = accepted.some(isOwn) || sent.some((part) => isOwn(part.mediaType));
    this.dataType = definition.kinds.data?.mediaType ?? (typed ? skill.output?.mediaType : undefined);
    this.wantsText =
      !accepted.some(isJsonMediaType) &&
      (speaksInText(messages) || accepted.some((mode) => /^text\b/i.test(mode)));
  }

  /** `isChanged` says that an interceptor has replaced the handler's value. */
  draft(value: unknown, isChanged: boolean, serialized: Serialized | undefined): Draft {
    const fields = this.fieldsOf(value);
    holdErrors(fields);
    const explain = (error: unknown): never => {
      throw error instanceof OutputError && isChanged ? new OutputError(`${error.message} ${HINT}`) : error;
    };
    return {
      discard: () => discardContent(fields),
      render: () => {
        try {
          const parts = this.render(fields, this.definition.contract, serialized);
          return parts instanceof Promise ? parts.catch(explain) : parts;
        } catch (error) {
          return explain(error);
        }
      },
    };
  }

  /** `contract` serves where the skill declares none. */
  emitted(fields: ContentFields, contract: Contract | undefined): Rendered {
    return this.render(fields, this.definition.contract ?? contract);
  }

  private fieldsOf(value: unknown): ContentFields {
    if (isContent(value)) return value;
    if (value instanceof StreamableFile) return { files: [value] };
    const { kinds, contract, isRoute } = this.definition;
    if (value instanceof Uint8Array && !contract)
      return { files: [new StreamableFile(value, { type: kinds.file?.mediaType })] };
    const type = contract?.outputSchema.type;
    const isText =
      typeof value === 'string' && (kinds.text || !contract || type === 'object' || type === 'array');
    return isText ? { text: value } : { data: isRoute && !kinds.data ? jsonCopy(value) : value };
  }

  private render(fields: ContentFields, contract: Contract | undefined, serialized?: Serialized): Rendered {
    const { kinds, isRoute } = this.definition;
    const kind = kinds.data || kinds.text || kinds.file ? undeclaredKind(fields, kinds) : undefined;
    if (kind) throw new OutputError(`The result is ${kind}, which no @Emits('${kind}') declares.`);

    // Streamed text is the hot path.
    if (typeof fields.text === 'string' && Object.keys(fields).length === 1)
      return [{ text: fields.text, mediaType: kinds.text?.mediaType }];

    const target = (): ReturnType<Run['fileTarget']> => this.run.fileTarget(kinds.file?.mediaType);
    const rendered = render(
      fields.mediaType === undefined && this.dataType ? { ...fields, mediaType: this.dataType } : fields,
      target,
      !contract && kinds.data ? contractOfInstances(serialized) : withOrigin(contract, serialized),
      serialized !== undefined || (isRoute && 'instances'),
    );
    const finish = (parts: Part[]): Part[] =>
      this.withWords(parts, fields, serialized?.isDirect ? serialized.source : fields.data);
    return rendered instanceof Promise ? rendered.then(finish) : finish(rendered);
  }

  /** `value` is the data with the class's own names, which the `text` option is typed for. */
  private withWords(parts: Part[], fields: ContentFields, value: unknown): Part[] {
    const { data, text } = this.definition.kinds;
    const [first] = parts;
    if (!first) return parts;
    if (fields.text !== undefined)
      return text?.mediaType ? [{ ...first, mediaType: text.mediaType }, ...parts.slice(1)] : parts;
    if (fields.data === undefined) return parts;
    if (data?.text) return [{ text: data.text(value as never) }, ...parts];
    const hasOwnType = (fields.mediaType ?? data?.mediaType ?? 'application/json') !== 'application/json';
    return this.wantsText && parts.length === 1 && !hasOwnType
      ? [first, { text: JSON.stringify(first.data) }]
      : parts;
  }
}

function undeclaredKind(fields: ContentFields, kinds: OutputDefinition['kinds']): PartKind | undefined {
  const given = fields.parts?.map(kindOf) ?? [];
  const hasData = fields.data !== undefined || given.includes('data');
  const hasFile = Boolean(fields.files?.length) || given.includes('file');
  if (hasData && !kinds.data) return 'data';
  if (hasFile && !kinds.file) return 'file';
  return hasData || hasFile || kinds.text ? undefined : 'text';
}

function withOrigin(
  contract: Contract | undefined,
  serialized: Serialized | undefined,
): Contract | undefined {
  if (!contract || !serialized) return contract;
  const origin = originOf(serialized.source, serialized.type);
  return { ...contract, serialize: (value, transformed) => contract.serialize(value, transformed, origin) };
}

/** A bare `@Emits('data')` promises a stripped result. Where the return type is erased, only an instance says how. */
function contractOfInstances(serialized: Serialized | undefined): Contract {
  return { ...contractFor(AnyJson), serialize: (value) => writeInstances(value, serialized) };
}

/** An answer from the app says nothing of what the caller can read. */
function callerMessages(fold: TaskFold): Message[] {
  return fold.history.filter((message) => message.role === 'ROLE_USER' && !isAppAnswer(message));
}

/** One that began in text may add a data part to an answer, and still read only text. */
function speaksInText(messages: Message[]): boolean {
  return messages.every(
    ({ parts }, index) => !parts.some(isData) || (index > 0 && parts.some((part) => part.text !== undefined)),
  );
}

function isData(part: Part): boolean {
  return part.data !== undefined;
}
