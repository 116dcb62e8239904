import { getDefaultRegistry } from '@rjsf/core';
import { ariaDescribedByIds, type FieldProps } from '@rjsf/utils';
import { use, useState, type ReactNode } from 'react';
import { Invalid } from './problems.js';
import { readNumber } from './read-number.js';

const LibraryField = getDefaultRegistry().fields.NumberField!;

/** A browser's own number input drops the characters that it does not expect, so that 2,5 becomes 25. */
export function NumberField(props: FieldProps): ReactNode {
  const { schema, fieldPathId, registry, onChange } = props;
  const [typed, setTyped] = useState('');
  const invalid = use(Invalid);
  if (registry.schemaUtils.isSelect(schema)) return <LibraryField {...props} />;

  // Text that is no number is held as it is, so that the JSON view shows it too.
  const valueOf = (text: string): unknown => (text.trim() ? (readNumber(text).value ?? text) : undefined);
  const value: unknown = props.formData ?? undefined;
  const held = typeof value === 'string' ? value : (JSON.stringify(value) ?? '');
  const text = valueOf(typed) === value ? typed : held;
  const problem = typeof value === 'string' ? readNumber(value).problem : undefined;
  return (
    <>
      <input
        id={fieldPathId.$id}
        value={text}
        // A phone's number pad may have no minus sign.
        inputMode={(schema.minimum ?? schema.exclusiveMinimum ?? -1) >= 0 ? 'decimal' : undefined}
        autoComplete="off"
        placeholder={JSON.stringify(schema.default)}
        aria-invalid={invalid || problem !== undefined}
        aria-describedby={`${ariaDescribedByIds(fieldPathId.$id)} ${fieldPathId.$id}__reading`}
        ref={(input) => input?.setCustomValidity(problem ? `${text} ${problem}.` : '')}
        onChange={({ target }) => {
          setTyped(target.value);
          onChange(valueOf(target.value), fieldPathId.path);
        }}
      />
      <p id={`${fieldPathId.$id}__reading`} className={problem ? 'reading field-error' : 'reading hint'}>
        {problem
          ? `${text} ${problem}`
          : typeof value === 'number' && Number(text) !== value && `Read as ${held}`}
      </p>
    </>
  );
}
