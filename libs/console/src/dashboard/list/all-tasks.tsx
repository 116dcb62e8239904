import { useId, type ReactNode } from 'react';
import { Segments } from '../../page/segments.js';
import { useDashboard } from '../context.js';
import { Heading } from '../heading.js';
import { filterTo, Search, TextSearch } from './search.js';
import { TaskList } from './task-list.js';

type Values = Record<string, string | undefined>;
type Choice = [text: string, values: Values];

const STATES: [string, string][] = [
  ['', 'All'],
  ['submitted,working', 'In progress'],
  ['input-required,auth-required', 'Waiting'],
  ['failed', 'Failed'],
  ['completed', 'Completed'],
  ['canceled,rejected', 'Stopped'],
];
const SPANS = Object.entries({ hour: '3600', day: '86400', week: '604800' });
const AGES: Choice[] = [
  ['Any time', {}],
  ...SPANS.map(([span, newer]): Choice => [`In the last ${span}`, { newer }]),
  ...SPANS.map(([span, older]): Choice => [`Over ${span === 'hour' ? 'an' : 'a'} ${span} ago`, { older }]),
];

export function AllTasks({ address }: { address: URLSearchParams }): ReactNode {
  const { agents } = useDashboard().overview;
  const query = Object.fromEntries(address);
  const filter = (change: Values): void => filterTo(address, change);
  const skills = agents.flatMap(({ id: agent, name: agentName, skills }): Choice[] => {
    const own = skills.map(({ id, name }): Choice => [
      agents.length > 1 ? `${agentName}: ${name}` : name,
      { agent, skill: id },
    ]);
    return agents.length > 1 ? [[`${agentName}: any skill`, { agent }], ...own] : own;
  });
  const filters = (
    <>
      <TextSearch address={address} />
      <Select label="Skill" choices={[['Any skill', {}], ...skills]} current={query} onChange={filter} />
      <Select label="Last change" choices={AGES} current={query} onChange={filter} />
      <Search
        label="Caller"
        placeholder="Exact id"
        value={query.caller}
        onChange={(caller) => filter({ caller })}
      />
    </>
  );

  return (
    <>
      <header className="actions">
        <Heading>All tasks</Heading>
        <Segments
          label="State"
          options={STATES}
          value={query.state ?? ''}
          onChange={(state) => filter({ state: state || undefined })}
        />
      </header>
      <TaskList view="tasks" address={address} filters={filters}>
        <strong>No tasks</strong>
        <p>They appear here as callers send them.</p>
      </TaskList>
    </>
  );
}

interface SelectProps {
  label: string;
  choices: Choice[];
  current: Values;
  onChange: (change: Values) => void;
}

/** Each choice sets some values of the address, and clears those of the other choices. */
function Select({ label, choices, current, onChange }: SelectProps): ReactNode {
  const id = useId();
  const names = [...new Set(choices.flatMap(([, values]) => Object.keys(values)))];
  const chosen = choices.findIndex(([, values]) => names.every((name) => values[name] === current[name]));
  const choose = (index: number): void =>
    onChange(Object.fromEntries(names.map((name) => [name, choices[index]?.[1][name]])));
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <select id={id} value={chosen} onChange={({ target }) => choose(Number(target.value))}>
        {chosen < 0 && <option value={-1}>As in the link</option>}
        {choices.map(([text], index) => (
          <option key={index} value={index}>
            {text}
          </option>
        ))}
      </select>
    </div>
  );
}
