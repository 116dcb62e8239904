import { useState, type ReactNode } from 'react';
import type { PublishedSkill } from '../../../a2a/src/cli/published-skills.js';
import {
  answerPart,
  readInputRequest,
  readProblems,
} from '../../../a2a/src/wire/extensions/structured-input.js';
import type { Message, Part } from '../../../a2a/src/wire/types.js';
import { asCurl } from '../agent/curl.js';
import type { Exchange } from '../agent/exchange.js';
import { rpcRequest, type Connection, type RpcRequest } from '../agent/rpc.js';
import { Segments } from '../segments.js';
import { Parts } from '../task/parts.js';
import { spokenParts } from '../task/spoken-parts.js';
import { Composer, type Expected } from './composer.js';
import { emptyDraft, randomId, type Draft } from './draft.js';

interface Props {
  /** Absent when the agent is left to choose. */
  skill: PublishedSkill | undefined;
  connection: Connection;
  exchange: Exchange | undefined;
  /** Whether the task waits for an answer that this panel should ask for. */
  answering: boolean;
  onSend: (request: RpcRequest, message: Message) => void;
  onLeaveQuestion: () => void;
}

/** Where the next message is written: a new request, or the answer to the task's question. */
export function RequestPanel({
  skill,
  connection,
  exchange,
  answering,
  onSend,
  onLeaveQuestion,
}: Props): ReactNode {
  const [drafts, setDrafts] = useState<Record<string, Draft>>({});
  const [versions, setVersions] = useState<Record<string, number>>({});
  const [sameContext, setSameContext] = useState(false);

  const skillKey = `skill:${skill?.id ?? ''}`;
  const contract =
    skill?.versions.find(({ version }) => version === versions[skillKey]) ?? skill?.versions[0];
  const asked = answering ? (exchange?.status?.message?.parts ?? []) : undefined;
  const question = asked && readInputRequest(asked);
  const problems = asked ? readProblems(asked) : [];
  // When the agent refuses the input, it is corrected in place, and stays corrected for the next request.
  const corrects =
    problems.length > 0 && JSON.stringify(question?.schema) === JSON.stringify(contract?.input?.schema);
  const key =
    asked && !corrects
      ? `answer:${exchange?.taskId}:${question?.id ?? exchange?.status?.message?.messageId}`
      : `${skillKey}:${contract?.version}`;
  const expected: Expected =
    asked && !corrects
      ? { schema: question?.schema, text: !question, files: [], examples: [] }
      : expectedBy(skill, contract?.input?.schema);

  const compose = (parts: Part[]): [RpcRequest, Message] => {
    const message: Message = { messageId: randomId(), role: 'ROLE_USER', parts };
    if (asked || sameContext) message.contextId = exchange?.contextId;
    if (asked) message.taskId = exchange?.taskId;
    else if (skill)
      message.metadata = { skillId: skill.id, ...(contract?.version && { skillVersion: contract.version }) };
    // Without this, a data-only result would come a second time, as text.
    const configuration = {
      acceptedOutputModes: [...new Set(['application/json', ...(skill?.outputModes ?? ['*/*'])])],
    };
    return [rpcRequest('SendStreamingMessage', { message, configuration }), message];
  };

  return (
    <section className="panel" aria-label={asked ? 'Answer' : 'Request'}>
      <header className="panel-head">
        <h2>{asked && !corrects ? 'The agent asks' : (skill?.name ?? 'Any skill')}</h2>
        {asked ? (
          <button type="button" className="small" onClick={onLeaveQuestion}>
            New request
          </button>
        ) : (
          skill &&
          skill.versions.length > 1 && (
            <Segments
              label="Version"
              options={skill.versions.map(({ version = 1 }) => [version, `v${version}`])}
              value={contract?.version ?? 1}
              onChange={(version) => setVersions({ ...versions, [skillKey]: version })}
            />
          )
        )}
      </header>
      {asked && !corrects ? (
        <div className="notice question">
          <Parts parts={spokenParts(asked)} />
          {question?.askedBy && <p className="hint">Asked by {question.askedBy}</p>}
        </div>
      ) : (
        <p className="lead">
          {skill?.description ?? 'Name no skill, as most callers do, and see which one the agent picks.'}
        </p>
      )}
      <Composer
        key={key}
        expected={expected}
        problems={problems}
        draft={drafts[key] ?? emptyDraft(expected.schema)}
        action={asked ? 'Answer' : 'Send'}
        busy={exchange?.sending ?? false}
        focusOn={asked && exchange?.status}
        dataPart={(data) =>
          question
            ? answerPart({ data, id: question.id, fromPerson: true })
            : { data, mediaType: 'application/json' }
        }
        onChange={(change) =>
          setDrafts((all) => ({ ...all, [key]: { ...(all[key] ?? emptyDraft(expected.schema)), ...change } }))
        }
        onSend={(parts) => onSend(...compose(parts))}
        toCurl={(parts) => asCurl(connection, compose(parts)[0])}
      >
        {!asked && exchange?.contextId && (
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
    </section>
  );
}

function expectedBy(skill: PublishedSkill | undefined, schema: Expected['schema']): Expected {
  const files = skill?.inputModes.filter((mode) => mode !== 'text/plain' && !/[/+]json$/.test(mode)) ?? [];
  const examples = skill?.examples ?? [];
  return { schema, files, examples, text: examples.length > 0 || (!schema && files.length === 0) };
}
