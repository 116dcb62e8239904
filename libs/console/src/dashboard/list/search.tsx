import { useId, useState, type ReactNode } from 'react';
import { goTo } from '../../page/address.js';

/** A version 7 UUID. Any other, such as an order's, is text to search for. */
const TASK_ID = /^[\da-f]{8}-[\da-f]{4}-7[\da-f]{3}-[\da-f]{4}-[\da-f]{12}$/i;

/** Changes some filters of a list, and goes to its first page. */
export function filterTo(address: URLSearchParams, change: Record<string, string | undefined>): void {
  goTo({ ...Object.fromEntries(address), ...change, after: undefined, before: undefined });
}

export function TextSearch({ address }: { address: URLSearchParams }): ReactNode {
  return (
    <Search
      label="Search"
      placeholder="A number, a name or an id"
      value={address.get('text') ?? undefined}
      onChange={(text) =>
        text && TASK_ID.test(text) ? goTo({ task: text.toLowerCase() }) : filterTo(address, { text })
      }
    />
  );
}

interface SearchProps {
  label: string;
  placeholder: string;
  value: string | undefined;
  onChange: (value: string | undefined) => void;
}

export function Search({ label, placeholder, value = '', onChange }: SearchProps): ReactNode {
  const id = useId();
  // Typing counts only over the value that it began on, so that Back puts the field back too.
  const [typed, setTyped] = useState({ text: value, over: value });
  const text = typed.over === value ? typed.text : value;
  return (
    <form
      className="field"
      onSubmit={(event) => {
        event.preventDefault();
        setTyped({ text: value, over: value });
        onChange(text.trim() || undefined);
      }}
    >
      <label htmlFor={id}>{label}</label>
      <input
        id={id}
        type="search"
        placeholder={placeholder}
        value={text}
        onChange={({ target }) => {
          setTyped({ text: target.value, over: target.value ? value : '' });
          if (value && !target.value) onChange(undefined);
        }}
      />
    </form>
  );
}
