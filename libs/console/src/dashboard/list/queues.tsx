import type { ReactNode } from 'react';
import { Segments } from '../../page/segments.js';
import { Heading } from '../heading.js';
import { filterTo, TextSearch } from './search.js';
import { TaskList } from './task-list.js';

const CAUSES: [string, string][] = [
  ['', 'All'],
  ['stuck', 'Stuck'],
  ['undo', 'Not undone'],
  ['failed', 'Failed'],
];

export function Inbox({ address }: { address: URLSearchParams }): ReactNode {
  return (
    <>
      <header>
        <Heading>Inbox</Heading>
        <p className="lead">What you can answer, the longest waiting first.</p>
      </header>
      <TaskList view="inbox" address={address} filters={<TextSearch address={address} />}>
        <strong>Nothing is waiting</strong>
        <p>New requests appear here by themselves.</p>
      </TaskList>
    </>
  );
}

export function Attention({ address }: { address: URLSearchParams }): ReactNode {
  return (
    <>
      <header className="actions">
        <div>
          <Heading>Needs attention</Heading>
          <p className="lead">Tasks that are stuck, were not undone, or failed and were not retried.</p>
        </div>
        <Segments
          label="Cause"
          options={CAUSES}
          value={address.get('cause') ?? ''}
          onChange={(cause) => filterTo(address, { cause: cause || undefined })}
        />
      </header>
      <TaskList view="attention" address={address} filters={<TextSearch address={address} />}>
        <strong>Nothing needs attention</strong>
      </TaskList>
    </>
  );
}
