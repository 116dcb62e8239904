import { StreamableFile } from '@nestjs/common';
import { isContent, type ContentFields } from '../content/content.js';
import { essenceOf, isJsonMediaType } from '../content/media-type.js';
import { kindOf } from '../content/parts.js';
import { discardContent } from '../content/to-parts.js';
import { OutputError } from '../tasks/exceptions.js';
import type { TaskFold } from '../tasks/fold.js';
import { render, type Rendered } from '../tasks/render.js';
import type { Draft } from '../tasks/run-output.js';
import type { Run } from '../tasks/run.js';
import type { Part } from '../wire/types.js';
import type { OutputDefinition } from './definition.js';
import type { SkillDescription } from './description.js';

/** Turns the values that a handler returns into the parts of `response`, in the form that this caller can read. */
export class SkillResult {
  private readonly dataType: string | undefined;
  private readonly wantsText: boolean;

  constructor(
    private readonly definition: OutputDefinition,
    skill: SkillDescription,
    private readonly run: Run,
  ) {
    const { fold } = run;
    const accepted = fold.request.acceptedOutputModes ?? [];
    const sent = sentData(fold);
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
      (sent.length === 0 || accepted.some((mode) => /^text\b/i.test(mode)));
  }

  /** `own` is the handler's value, which `value` may be an interceptor's version of. */
  draft(value: unknown, own: unknown, transformed: boolean, hint: string): Draft {
    const fields = this.fieldsOf(value);
    const explain = (error: unknown): never => {
      throw error instanceof OutputError && value !== own && hint
        ? new OutputError(`${error.message} ${hint}`)
        : error;
    };
    return {
      discard: () => discardContent(fields),
      render: () => {
        try {
          const parts = this.render(
            fields,
            typeof value === 'string',
            isContent(own) ? own.data : own,
            transformed,
          );
          return parts instanceof Promise ? parts.catch(explain) : parts;
        } catch (error) {
          return explain(error);
        }
      },
    };
  }

  private fieldsOf(value: unknown): ContentFields {
    if (isContent(value)) return value;
    if (value instanceof StreamableFile) return { files: [value] };
    const { kinds, contract } = this.definition;
    const isText = typeof value === 'string' && (kinds.text || contract?.outputSchema.type !== 'string');
    return isText ? { text: value } : { data: value };
  }

  private render(fields: ContentFields, isString: boolean, own: unknown, transformed: boolean): Rendered {
    const { kinds, contract } = this.definition;
    const given = fields.parts?.map(kindOf) ?? [];
    const hasData = fields.data !== undefined || given.includes('data');
    const hasFile = Boolean(fields.files?.length) || given.includes('file');
    if (kinds.data || kinds.text || kinds.file) {
      const kind =
        hasData && !kinds.data
          ? 'data'
          : hasFile && !kinds.file
            ? 'file'
            : !hasData && !hasFile && !kinds.text && 'text';
      if (kind) throw new OutputError(`The result is ${kind}, which no @Emits('${kind}') declares.`);
    }
    if (isString && fields.text !== undefined)
      return [{ text: fields.text, mediaType: kinds.text?.mediaType }];

    const target = (): ReturnType<Run['fileTarget']> => this.run.fileTarget(kinds.file?.mediaType);
    const rendered = render(
      { ...fields, mediaType: fields.mediaType ?? this.dataType },
      target,
      contract,
      transformed,
    );
    const finish = (parts: Part[]): Part[] => this.withWords(parts, fields, own);
    return rendered instanceof Promise ? rendered.then(finish) : finish(rendered);
  }

  private withWords(parts: Part[], fields: ContentFields, own: unknown): Part[] {
    const { data, text } = this.definition.kinds;
    const [first] = parts;
    if (!first) return parts;
    if (fields.text !== undefined)
      return text?.mediaType ? [{ ...first, mediaType: text.mediaType }, ...parts.slice(1)] : parts;
    if (fields.data === undefined) return parts;
    if (data?.text) return [{ text: data.text((own ?? fields.data) as never) }, ...parts];
    const hasOwnType = (fields.mediaType ?? data?.mediaType ?? 'application/json') !== 'application/json';
    return this.wantsText && parts.length === 1 && !hasOwnType
      ? [first, { text: JSON.stringify(first.data) }]
      : parts;
  }
}

function sentData(fold: TaskFold): Part[] {
  return fold.history.flatMap(({ role, parts }) =>
    role === 'ROLE_USER' ? parts.filter((part) => part.data !== undefined) : [],
  );
}
