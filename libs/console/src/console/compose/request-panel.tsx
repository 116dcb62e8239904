import { useRef, useState, type ReactNode } from 'react';
import type { PublishedSkill } from '../../../../a2a/src/wire/published-skills.js';
import { answerPart } from '../../../../a2a/src/wire/extensions/structured-input.js';
import { answerMetadata } from '../../../../a2a/src/wire/question-marker.js';
import type { Message, Part, SendRequest } from '../../../../a2a/src/wire/types.js';
import { Parts } from '../../content/parts.js';
import { Segments } from '../../page/segments.js';
import { useSingleSubmit } from '../../page/single-submit.js';
import { asCurl } from '../agent/curl.js';
import { randomId } from '../agent/random-id.js';
import { rpcRequest, type Connection } from '../agent/rpc.js';
import type { ConsoleState } from '../session/console-state.js';
import { refusedData, type Question } from '../session/question.js';
import { Composer, type Expected } from './composer.js';
import { newDraft, type Draft } from './draft.js';

interface Props {
  state: ConsoleState;
  connection: Connection;
  /** The skill of the request, or of the task that asks. Absent when the agent is left to choose. */
  skill: PublishedSkill | undefined;
  /** The task's open question, if this panel is to ask it. */
  question: Question | undefined;
  onLeaveQuestion: () => void;
}

/** Where the next message is written: a new request, or the answer to the task's question. */
export function RequestPanel({ state, connection, skill, question, onLeaveQuestion }: Props): ReactNode {
  const [drafts, setDrafts] = useState<Record<string, Draft>>({});
  const [versions, setVersions] = useState<Record<string, number>>({});
  const [sameContext, setSameContext] = useState(false);
  const composer = useRef<{ send(): void }>(null);
  const submitting = useSingleSubmit(() => composer.current?.send());

  const task = state.session?.task;
  const skillId = skill?.id ?? '';
  const contract = skill?.versions.find(({ version }) => version === versions[skillId]) ?? skill?.versions[0];
  const corrects = question?.kind === 'input';
  const requestKey = `request:${skillId}:${contract?.version}`;
  const key = question ? `answer:${question.messageId}` : requestKey;
  const schema = question ? question.form?.schema : contract?.input?.schema;
  const expected: Expected =
    question && !corrects
      ? { schema, text: !schema || question.kind === 'confirm', files: [], examples: [], isAnswer: true }
      : expectedBy(skill, schema);
  const refused = task && schema && question?.problems.length ? refusedData(task, question) : undefined;
  const draft = drafts[key] ?? newDraft(schema, refused, question?.problems);
  const sentFiles = corrects
    ? task?.received.findLast(({ parts }) => parts.some(isFile))?.parts.filter(isFile)
    : [];

  const compose = (parts: Part[]): SendRequest => {
    const contextId = question ? task?.contextId : sameContext ? state.contextId : randomId();
    const message: Message = { messageId: randomId(), role: 'ROLE_USER', parts, contextId };
    if (question) Object.assign(message, { taskId: task?.id }, answerMetadata(question.id));
    else if (skill)
      message.metadata = { skillId, ...(contract?.version && { skillVersion: contract.version }) };
    // Without this, a data-only result would come a second time, as text.
    const acceptedOutputModes = [...new Set(['application/json', ...(skill?.outputModes ?? ['*/*'])])];
    return { message, configuration: { acceptedOutputModes } };
  };
  const send = (parts: Part[]): void => {
    const sentAs = state.send(compose(parts));
    if (sentAs === undefined) return;
    const sent = { ...draft, sentAs, files: draft.files.map((file) => ({ ...file, sent: true })) };
    setDrafts((all) => {
      const request = all[requestKey];
      // A draft that was edited since, or sent to another task, is another request.
      const isCorrected = corrects && request?.sentAs && task?.has({ messageId: request.sentAs });
      return { ...all, [key]: sent, ...(isCorrected && { [requestKey]: corrected(request, sent) }) };
    });
  };

  return (
    <section className="panel" aria-label={question ? 'Answer' : 'Request'}>
      <header className="panel-head">
        <h2>{question && !corrects ? 'The agent asks' : (skill?.name ?? 'Any skill')}</h2>
        {question && (
          <button type="button" className="small" onClick={onLeaveQuestion}>
            New request
          </button>
        )}
        {!question && skill && skill.versions.length > 1 && (
          <Segments
            label="Version"
            options={skill.versions.map(({ version = 1 }) => [version, `v${version}`])}
            value={contract?.version ?? 1}
            onChange={(version) => setVersions({ ...versions, [skillId]: version })}
          />
        )}
      </header>
      {question && !corrects ? (
        <Prompt question={question} />
      ) : (
        <p className="lead">
          {skill?.description ?? 'Name no skill, as most callers do, and see which one the agent picks.'}
        </p>
      )}
      {question?.answeredBy !== 'app' && (
        <Composer
          key={key}
          ref={composer}
          submitting={submitting}
          expected={expected}
          draft={draft}
          action={question ? 'Answer' : 'Send'}
          busy={state.session?.delivery?.phase === 'sending'}
          takesFocus={question !== undefined}
          dataPart={(data) =>
            question?.form
              ? answerPart({ data, id: question.form.id, fromPerson: true })
              : { data, mediaType: 'application/json' }
          }
          onChange={(change) =>
            setDrafts((all) => ({ ...all, [key]: { ...(all[key] ?? draft), ...change, sentAs: undefined } }))
          }
          onSend={send}
          toCurl={(parts) => asCurl(connection, rpcRequest('SendStreamingMessage', compose(parts)))}
        >
          {!!sentFiles?.length && (
            <p className="hint">
              The task has {sentFiles.map(({ filename }) => filename ?? 'a file').join(', ')}. Files that you
              choose now are used instead.
            </p>
          )}
          {!question && state.contextId && (
            <label className="check">
              <input
                type="checkbox"
                checked={sameContext}
                onChange={({ target }) => setSameContext(target.checked)}
              />
              Continue the conversation
            </label>
          )}
        </Composer>
      )}
    </section>
  );
}

function Prompt({ question: { kind, prompt, form, answeredBy } }: { question: Question }): ReactNode {
  return (
    <div className="notice question">
      {kind === 'skill' ? <p>Which skill is your message for?</p> : <Parts parts={prompt} />}
      {form?.askedBy && <p className="hint">Asked by {form.askedBy}</p>}
      {answeredBy === 'app' && (
        <p className="hint">Only the app can answer this. The task goes on when it does.</p>
      )}
    </div>
  );
}

function expectedBy(skill: PublishedSkill | undefined, schema: Expected['schema']): Expected {
  const files = skill?.inputModes.filter((mode) => mode !== 'text/plain' && !/[/+]json$/.test(mode)) ?? [];
  const examples = skill?.examples ?? [];
  return { schema, files, examples, text: examples.length > 0 || (!schema && files.length === 0) };
}

/** A correction holds for the skill's next request too. As in the task, what it leaves out stays. */
function corrected(kept: Draft, correction: Draft): Draft {
  const { text, files } = correction;
  return {
    ...correction,
    text: text || kept.text,
    files: files.length > 0 ? files : kept.files,
    problems: [],
    sentAs: kept.sentAs,
  };
}

function isFile({ raw, url }: Part): boolean {
  return raw !== undefined || url !== undefined;
}
