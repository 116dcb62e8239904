import type { ReactNode } from 'react';
import type { CallError } from './server/call.js';
import { enteredHeader, enterHeader } from './server/entered-header.js';

const AUTHORIZATION = 'Authorization';

interface Props {
  refusal: CallError;
  /** Whether the refusal has come after a try. */
  hasTried: boolean;
  onEntered: () => void;
}

export function SignIn({ refusal, hasTried, onEntered }: Props): ReactNode {
  const enter = (form: FormData): void => {
    const [name = '', key = ''] = ['header', 'key'].map((field) => (form.get(field) as string).trim());
    // A key with a space in it has its scheme already, as "Basic …" does.
    const isBare = name.toLowerCase() === AUTHORIZATION.toLowerCase() && !key.includes(' ');
    enterHeader(key ? [name, isBare ? `Bearer ${key}` : key] : undefined);
    onEntered();
  };
  return (
    <form
      className="card sign-in"
      onSubmit={(event) => {
        event.preventDefault();
        enter(new FormData(event.currentTarget));
      }}
    >
      <title>Sign in · A2A dashboard</title>
      <h1>Sign in</h1>
      <p className="lead">
        Enter the key or token that you were given. If your app has its own login, sign in there, and then
        continue here with no key.
      </p>
      <div className="field">
        <label htmlFor="key">Key or token</label>
        <input
          id="key"
          name="key"
          type="password"
          autoFocus
          pattern="[ -~]*"
          title="Plain letters, digits and signs"
        />
      </div>
      <details className="more">
        <summary>Send it in another header</summary>
        <div className="field section">
          <label htmlFor="header">Header</label>
          <input
            id="header"
            name="header"
            required
            pattern="\s*[\w\-]+\s*"
            defaultValue={enteredHeader()?.[0] ?? AUTHORIZATION}
          />
        </div>
      </details>
      {enteredHeader() || hasTried ? (
        <p role="alert" className="notice error">
          {enteredHeader() ? 'Not accepted' : 'You are not signed in to the app, so a key is needed'}:{' '}
          {refusal.message}
        </p>
      ) : (
        refusal.status === 403 && <p className="hint">The app said: {refusal.message}</p>
      )}
      <button type="submit" className="primary">
        Continue
      </button>
    </form>
  );
}
