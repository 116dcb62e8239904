import { useRef, useState, type ReactNode } from 'react';
import type { AnswerBody, TaskDetail } from '../../../../a2a/src/server/dashboard/views.js';
import { Parts } from '../../content/parts.js';
import { Time } from '../../content/time.js';
import { assertReadable, ProblemList } from '../../form/problems.js';
import { SchemaForm } from '../../form/schema-form.js';
import { blankOf, dataOf, newDataDraft, withData } from '../../form/data-draft.js';
import { useSingleSubmit } from '../../page/single-submit.js';
import { useDashboard } from '../context.js';
import { CallError } from '../server/call.js';
import type { Actions } from './use-actions.js';

interface Props {
  task: TaskDetail;
  question: NonNullable<TaskDetail['question']>;
  actions: Actions;
}

export function OpenQuestion(props: Props): ReactNode {
  const { until } = props.task;
  const { prompt, to, escalation, notifyError, refusal } = props.question;
  const { mayAct } = useDashboard();
  const whyNot = refusal ?? (mayAct === false && 'You can look, but not answer.');
  return (
    <section className="card marked" data-state="asked" aria-label="Question">
      <h2>Question</h2>
      <div className="question">
        <Parts parts={prompt} />
      </div>
      {(to ?? until) && (
        <p className="hint">
          {to && `For ${to.join(', ')}. `}
          {escalation && (
            <>
              From <Time at={escalation.at} /> also for {escalation.to.join(', ')}.{' '}
            </>
          )}
          {until && (
            <>
              Due <Time at={until} />.
            </>
          )}
        </p>
      )}
      {notifyError && <p className="notice error">A notice of it has not gone out: {notifyError}</p>}
      {whyNot ? <p className="lead">{whyNot}</p> : mayAct && <AnswerForm {...props} />}
    </section>
  );
}

function AnswerForm({ question: { id: questionId, schema }, actions }: Props): ReactNode {
  const [draft, setDraft] = useState(() => newDataDraft(schema));
  const form = useRef<HTMLFormElement>(null);

  const answer = (): AnswerBody => {
    assertReadable(form.current);
    if (!schema) return { questionId, text: draft.json };
    const data = dataOf(draft);
    return { questionId, data: data === undefined ? blankOf(schema) : data };
  };
  const submitting = useSingleSubmit(() => {
    (async () => actions.perform('answer', answer()))().catch((error: Error) => {
      const problems =
        error instanceof CallError ? error.problems : [{ pointer: '', message: error.message }];
      setDraft((latest) => ({ ...latest, problems }));
    });
  });

  return (
    <form ref={form} className="composer" noValidate {...submitting}>
      {schema && draft.view === 'form' ? (
        <SchemaForm
          schema={schema}
          value={draft.data}
          problems={draft.problems}
          isAnswer
          onChange={(data) => setDraft(withData(draft, data))}
        />
      ) : (
        <textarea
          aria-label={schema ? 'Your answer, as JSON' : 'Your answer'}
          placeholder={schema ? 'Your answer, as JSON' : 'Your answer'}
          rows={3}
          value={draft.json}
          onChange={({ target }) => setDraft({ ...draft, json: target.value })}
        />
      )}
      <ProblemList problems={draft.problems} />
      <div className="actions">
        <button type="submit" className="primary" aria-disabled={actions.isBusy}>
          Send answer
        </button>
      </div>
    </form>
  );
}
