import type { ReactNode } from 'react';
import { Heading } from '../heading.js';
import { TaskList } from './task-list.js';

export function Inbox({ address }: { address: URLSearchParams }): ReactNode {
  return (
    <>
      <header>
        <Heading>Inbox</Heading>
        <p className="lead">Requests that wait for an answer from you or a colleague.</p>
      </header>
      <TaskList address={address} query={{ inbox: '', cursor: address.get('cursor') ?? '' }}>
        <strong>Nothing is waiting</strong>
        <p>New requests appear here by themselves.</p>
      </TaskList>
    </>
  );
}
