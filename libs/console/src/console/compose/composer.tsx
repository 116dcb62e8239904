import {
  useEffect,
  useId,
  useImperativeHandle,
  useRef,
  useState,
  type DOMAttributes,
  type ReactNode,
  type Ref,
} from 'react';
import type { JsonObject, JsonValue } from '../../../../a2a/src/wire/json.js';
import type { Part } from '../../../../a2a/src/wire/types.js';
import { blankOf, switchView, withData } from '../../form/data-draft.js';
import { assertReadable, ProblemList } from '../../form/problems.js';
import { SchemaForm } from '../../form/schema-form.js';
import { Segments } from '../../page/segments.js';
import { Attachments } from './attachments.js';
import { partsOf, type Draft } from './draft.js';

/** What the receiver of a message expects. Every kind of part can be sent, but these are shown first. */
export interface Expected {
  schema?: JsonObject;
  text: boolean;
  files: string[];
  examples: string[];
  /** To a question of the skill's, as opposed to the skill's input. */
  isAnswer?: boolean;
}

interface Props {
  expected: Expected;
  draft: Draft;
  action: string;
  busy: boolean;
  takesFocus: boolean;
  /** The form's props, which outlive it: a second click may land on the next form's button. */
  submitting: DOMAttributes<HTMLFormElement>;
  ref: Ref<{ send(): void }>;
  children?: ReactNode;
  dataPart: (data: JsonValue) => Part;
  onChange: (change: Partial<Draft>) => void;
  onSend: (parts: Part[]) => void;
  toCurl: (parts: Part[]) => string;
}

export function Composer(props: Props): ReactNode {
  const { expected, draft, busy, takesFocus, onChange } = props;
  const { schema } = expected;
  const [note, setNote] = useState<{ error?: string; copied?: boolean; command?: string }>({});
  const form = useRef<HTMLFormElement>(null);
  const id = useId();

  useEffect(() => {
    if (!takesFocus) return;
    const find = (selector: string): HTMLElement | null | undefined => form.current?.querySelector(selector);
    (find('input[aria-invalid=true]') ?? find('.rjsf :is(input, select), textarea, [type=file]'))?.focus();
  }, [takesFocus]);

  const attempt = (work: () => void | Promise<void>): void => {
    setNote({});
    void (async () => work())().catch((error: Error) => setNote({ error: error.message }));
  };
  const parts = (): Promise<Part[]> => {
    assertReadable(form.current);
    return partsOf(draft, schema && blankOf(schema), props.dataPart);
  };
  useImperativeHandle(props.ref, () => ({ send: () => attempt(async () => props.onSend(await parts())) }));
  const copy = async (): Promise<void> => {
    const command = props.toCurl(await parts());
    try {
      await navigator.clipboard.writeText(command);
      setNote({ copied: true });
    } catch {
      // Pages served over plain HTTP have no clipboard.
      setNote({ command });
    }
  };

  const data = (
    <div key="data" className="section">
      <div className="section-head">
        <h3>Data</h3>
        {schema && (
          <Segments
            label="Edit the data as"
            options={[
              ['form', 'Form'],
              ['json', 'JSON'],
            ]}
            value={draft.view}
            onChange={(view) => attempt(() => onChange(switchView(draft, view)))}
          />
        )}
      </div>
      {schema && draft.view === 'form' ? (
        <SchemaForm
          schema={schema}
          value={draft.data}
          problems={draft.problems}
          isAnswer={expected.isAnswer === true}
          onChange={(value) => onChange(withData(draft, value))}
        />
      ) : (
        <textarea
          aria-label="Data as JSON"
          className="code"
          rows={schema ? 12 : 4}
          spellCheck={false}
          value={draft.json}
          onChange={({ target }) => onChange({ json: target.value })}
        />
      )}
      {schema && draft.view === 'json' && (
        <details>
          <summary>Schema</summary>
          <pre>{JSON.stringify(schema, null, 2)}</pre>
        </details>
      )}
    </div>
  );
  const text = (
    <div key="text" className="section">
      <h3 id={id}>Text</h3>
      <textarea
        aria-labelledby={id}
        rows={3}
        value={draft.text}
        onChange={({ target }) => onChange({ text: target.value })}
      />
      {expected.examples.map((example, index) => (
        <button
          key={index}
          type="button"
          className="small example"
          onClick={() => onChange({ text: example })}
        >
          {example}
        </button>
      ))}
    </div>
  );
  const files = (
    <div key="files" className="section">
      <h3>Files</h3>
      <Attachments
        files={draft.files}
        accepted={expected.files}
        onChange={(list) => onChange({ files: list })}
      />
    </div>
  );
  const sections = [
    { name: 'data', node: data, first: schema !== undefined || draft.json !== '' },
    { name: 'text', node: text, first: expected.text || draft.text !== '' },
    { name: 'files', node: files, first: expected.files.length > 0 || draft.files.length > 0 },
  ];
  // Decided once, so that a section does not move while it is being filled in.
  const [shown] = useState(() => sections.filter(({ first }) => first).map(({ name }) => name));
  const more = sections.filter(({ name }) => !shown.includes(name));

  return (
    <form ref={form} className="composer" noValidate {...props.submitting}>
      <ProblemList problems={draft.problems} />
      {sections.filter(({ name }) => shown.includes(name)).map(({ node }) => node)}
      {more.length > 0 && (
        <details className="more">
          <summary>Add {more.map(({ name }) => name).join(' or ')}</summary>
          {more.map(({ node }) => node)}
        </details>
      )}
      {props.children}
      {note.error && (
        <p role="alert" className="notice error">
          {note.error}
        </p>
      )}
      <div className="actions">
        <button
          type="submit"
          className="primary"
          aria-disabled={busy}
          aria-keyshortcuts="Control+Enter Meta+Enter"
        >
          {props.action}
        </button>
        <button type="button" onClick={() => attempt(copy)}>
          Copy as curl
        </button>
        <span role="status" className="hint">
          {note.copied ? 'Copied' : ''}
        </span>
      </div>
      {note.command && (
        <textarea aria-label="curl command" className="code" rows={8} readOnly value={note.command} />
      )}
    </form>
  );
}
