import { useEffect, useMemo, useState, useSyncExternalStore, type ReactNode } from 'react';
import { publishedSkills } from '../../../a2a/src/wire/published-skills.js';
import type { TaskStatus } from '../../../a2a/src/wire/types.js';
import { goTo, useAddress } from '../page/address.js';
import { connect, credentialFields, type Secrets } from './agent/credentials.js';
import { useCard } from './agent/use-card.js';
import { RequestPanel } from './compose/request-panel.js';
import { CredentialsForm } from './credentials-form.js';
import { ConsoleState } from './session/console-state.js';
import { openQuestion, skillIdOf } from './session/question.js';
import { readStandInId } from './session/unconfirmed.js';
import { RecentList } from './task/recent-list.js';
import { TaskPanel } from './task/task-panel.js';

/** No skill has an empty id. */
const ANY_SKILL = '';

export function App({ endpoint }: { endpoint: string }): ReactNode {
  const [secrets, setSecrets] = useState<Secrets>(new Map());
  const { card, error } = useCard(endpoint, secrets);
  const skills = useMemo(() => (card ? publishedSkills(card) : []), [card]);
  const connection = useMemo(() => connect(endpoint, card, secrets), [endpoint, card, secrets]);
  const [state] = useState(() => new ConsoleState(endpoint, putInAddress));
  useSyncExternalStore(state.subscribe, state.getRevision);
  /** The status whose question the reader has set aside, to write a new request. */
  const [setAside, setSetAside] = useState<TaskStatus>();

  const address = useAddress();
  const [chosenId, taskId] = [address.get('skill'), address.get('task') ?? undefined];
  const isReady = card !== undefined;
  useEffect(() => {
    if (isReady) state.connect(connection);
  }, [state, isReady, connection]);
  useEffect(() => {
    if (isReady) state.open(taskId);
  }, [state, isReady, taskId]);

  const task = state.session?.task;
  const asked = openQuestion(task);
  const question = task?.status === setAside ? undefined : asked;
  const chosen = chosenId === ANY_SKILL ? undefined : (skills.find(({ id }) => id === chosenId) ?? skills[0]);
  const skill = task && question ? skills.find(({ id }) => id === skillIdOf(task)) : chosen;

  const choose = (id: string): void => {
    setSetAside(task?.status);
    goTo({ skill: id, task: taskId }, 'replace');
  };
  const choice = (id: string, name: string, description: string): ReactNode => (
    <button
      key={id}
      type="button"
      className="choice"
      aria-current={id === (chosen?.id ?? ANY_SKILL)}
      aria-label={name}
      onClick={() => choose(id)}
    >
      <strong>{name}</strong>
      <span>{description}</span>
    </button>
  );

  return (
    <>
      <title>{card ? `${card.name} · A2A console` : 'A2A console'}</title>
      <header className="top">
        <span className="logo">A2A</span>
        <h1>{card?.name ?? 'Console'}</h1>
        {card && <span className="badge">{card.version}</span>}
        <code className="hint">{endpoint}</code>
        <CredentialsForm fields={credentialFields(card)} secrets={secrets} onChange={setSecrets} />
      </header>
      {error && (
        <p role="alert" className="notice error banner">
          {error}
        </p>
      )}
      {card && (
        <main>
          <div className="side">
            <nav aria-label="Skills">
              <p className="lead">{card.description}</p>
              <h2>Skills</h2>
              {skills.map(({ id, name, description }) => choice(id, name, description))}
              {skills.length > 1 && choice(ANY_SKILL, 'Any skill', 'Let the agent choose.')}
            </nav>
            <RecentList
              state={state}
              skills={skills}
              onOpen={({ id, skillId }) => {
                setSetAside(undefined);
                goTo({ skill: skillId ?? ANY_SKILL, task: id });
              }}
            />
          </div>
          <RequestPanel
            state={state}
            connection={connection}
            skill={skill}
            question={question}
            onLeaveQuestion={() => setSetAside(task?.status)}
          />
          <TaskPanel
            session={state.session}
            onAnswer={asked && !question ? () => setSetAside(undefined) : undefined}
          />
        </main>
      )}
    </>
  );
}

/** Back leads to the task before. A request has no task at first, and that moment is no step of its own. */
function putInAddress(task: string | undefined): void {
  const address = new URLSearchParams(location.hash.slice(1));
  const before = address.get('task') ?? undefined;
  if (task === before) return;
  goTo(
    { skill: address.get('skill') ?? undefined, task },
    before && !readStandInId(before) ? 'push' : 'replace',
  );
}
