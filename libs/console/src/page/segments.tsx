import { useId, type ReactNode } from 'react';

interface Props<T> {
  label: string;
  options: [value: T, text: string][];
  value: T;
  onChange: (value: T) => void;
}

/** One choice of a few. Radio buttons underneath, so arrow keys and screen readers work. */
export function Segments<T extends string | number>({
  label,
  options,
  value,
  onChange,
}: Props<T>): ReactNode {
  const name = useId();
  return (
    <div role="radiogroup" aria-label={label} className="segments">
      {options.map(([option, text]) => (
        <label key={option}>
          <input type="radio" name={name} checked={option === value} onChange={() => onChange(option)} />
          {text}
        </label>
      ))}
    </div>
  );
}
