import { useId, type ReactNode } from 'react';
import type { CredentialField, Secrets } from './agent/credentials.js';

interface Props {
  fields: CredentialField[];
  secrets: Secrets;
  onChange: (secrets: Secrets) => void;
}

export function CredentialsForm({ fields, secrets, onChange }: Props): ReactNode {
  const id = useId();
  return (
    <>
      <button type="button" popoverTarget={id} data-set={secrets.size > 0}>
        Credentials{secrets.size > 0 && ' set'}
      </button>
      <form
        id={id}
        popover="auto"
        className="credentials"
        onSubmit={(event) => {
          event.preventDefault();
          const typed = [...new FormData(event.currentTarget)].map(
            ([key, value]) => [key, (value as string).trim()] as const,
          );
          onChange(new Map(typed.filter(([, value]) => value)));
          event.currentTarget.hidePopover();
        }}
        onReset={() => onChange(new Map())}
      >
        {fields.map(({ key, label, hint, place }, index) => (
          <div key={key} className="field">
            <label htmlFor={`${id}-${index}`}>{label}</label>
            {place && (
              <input
                id={`${id}-${index}`}
                name={key}
                type="password"
                autoComplete="off"
                pattern={key === 'header' ? String.raw`\s*[\w\-]+\s*:.+` : undefined}
                title={hint}
              />
            )}
            <p className="hint">{hint}</p>
          </div>
        ))}
        <div className="actions">
          <button type="submit" className="primary">
            Use
          </button>
          <button type="reset">Clear</button>
          <span className="hint">Forgotten on reload</span>
        </div>
      </form>
    </>
  );
}
