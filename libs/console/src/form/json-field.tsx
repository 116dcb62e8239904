import { useState, type ReactNode } from 'react';
import type { JsonValue } from '../../../a2a/src/wire/json.js';
import { readNumber } from './read-number.js';

interface Props {
  id: string;
  value: JsonValue | undefined;
  onChange: (value: JsonValue | undefined) => void;
  /** Only where no label names the field. */
  'aria-label'?: string;
  'aria-invalid'?: boolean;
}

/** For a value whose schema gives it no form. It takes JSON, or plain words as text, and says which it read. */
export function JsonField({ value, onChange, ...attributes }: Props): ReactNode {
  const [typed, setTyped] = useState('');
  const held = JSON.stringify(value) ?? '';
  const text = (JSON.stringify(read(typed).value) ?? '') === held ? typed : held;
  const { problem } = read(text);
  const readingId = `${attributes.id}__reading`;
  return (
    <>
      <textarea
        {...attributes}
        rows={2}
        value={text}
        placeholder="Text, a number or JSON"
        aria-describedby={readingId}
        ref={(input) => input?.setCustomValidity(problem ?? '')}
        onChange={({ target }) => {
          setTyped(target.value);
          onChange(read(target.value).value);
        }}
      />
      <p id={readingId} className={problem ? 'reading field-error' : 'reading hint'}>
        {problem ?? (held && `Read as ${kindOf(value)}`)}
      </p>
    </>
  );
}

function read(text: string): { value?: JsonValue; problem?: string } {
  if (!text.trim()) return {};
  try {
    const value = JSON.parse(text) as JsonValue;
    const problem = typeof value === 'number' && readNumber(text).problem;
    return problem ? { value: text, problem: `${text} ${problem}.` } : { value };
  } catch (error) {
    const isMeantAsJson = /^\s*[{[]/.test(text);
    return { value: text, ...(isMeantAsJson && { problem: `Not valid JSON: ${(error as Error).message}` }) };
  }
}

function kindOf(value: JsonValue | undefined): string {
  return typeof value === 'string' ? 'text' : typeof value === 'number' ? 'a number' : 'JSON';
}
