import { useMemo, useState, useSyncExternalStore, type ReactNode } from 'react';
import { publishedSkills } from '../../a2a/src/cli/published-skills.js';
import { isWaiting } from '../../a2a/src/wire/states.js';
import type { Message } from '../../a2a/src/wire/types.js';
import { connect, credentialFields, type Secrets } from './agent/credentials.js';
import { Exchange } from './agent/exchange.js';
import type { RpcRequest } from './agent/rpc.js';
import { useCard } from './agent/use-card.js';
import { RequestPanel } from './compose/request-panel.js';
import { CredentialsForm } from './credentials-form.js';
import { TaskPanel } from './task/task-panel.js';

const IDLE = new Exchange();
/** No skill has an empty id. */
const ANY_SKILL = '';

export function App({ endpoint }: { endpoint: string }): ReactNode {
  const [secrets, setSecrets] = useState<Secrets>(new Map());
  const { card, error } = useCard(endpoint, secrets);
  const skills = useMemo(() => (card ? publishedSkills(card) : []), [card]);
  const [chosenId, setChosenId] = useState(() => new URLSearchParams(location.hash.slice(1)).get('skill'));
  const [current, setCurrent] = useState<{ exchange: Exchange; skillId: string }>();
  const [questionHidden, setQuestionHidden] = useState(false);

  const exchange = current?.exchange;
  useSyncExternalStore((exchange ?? IDLE).subscribe, (exchange ?? IDLE).getRevision);

  const skill = chosenId === ANY_SKILL ? undefined : (skills.find(({ id }) => id === chosenId) ?? skills[0]);
  const skillId = skill?.id ?? ANY_SKILL;
  const connection = connect(endpoint, card, secrets);
  const waiting = exchange?.status !== undefined && isWaiting(exchange.status.state);
  const answering = waiting && !questionHidden && current?.skillId === skillId;

  const choose = (id: string): void => {
    setChosenId(id);
    history.replaceState(null, '', `#${new URLSearchParams({ skill: id })}`);
  };
  const send = (request: RpcRequest, message: Message): void => {
    const target = message.taskId && exchange ? exchange : new Exchange();
    if (target !== exchange) exchange?.close();
    void target.send(connection, request, message);
    setCurrent({ exchange: target, skillId });
    setQuestionHidden(false);
  };
  const showQuestion = (): void => {
    choose(current?.skillId ?? skillId);
    setQuestionHidden(false);
  };
  const choice = (id: string, name: string, description: string): ReactNode => (
    <button key={id} type="button" aria-current={id === skillId} aria-label={name} onClick={() => choose(id)}>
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
          <nav aria-label="Skills">
            <p className="lead">{card.description}</p>
            <h2>Skills</h2>
            {skills.map(({ id, name, description }) => choice(id, name, description))}
            {skills.length > 1 && choice(ANY_SKILL, 'Any skill', 'Let the agent choose.')}
          </nav>
          <RequestPanel
            skill={skill}
            connection={connection}
            exchange={exchange}
            answering={answering}
            onSend={send}
            onLeaveQuestion={() => setQuestionHidden(true)}
          />
          <TaskPanel
            exchange={exchange}
            connection={connection}
            onAnswer={waiting && !answering ? showQuestion : undefined}
          />
        </main>
      )}
    </>
  );
}
