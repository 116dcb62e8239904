import { memo, type ReactNode } from 'react';
import { problemsInWords } from '../../../../a2a/src/wire/problem.js';
import { isFinal, stateInWords } from '../../../../a2a/src/wire/states.js';
import type { Artifact } from '../../../../a2a/src/wire/types.js';
import { Parts } from '../../content/parts.js';
import { withoutRepeats } from '../../content/repeats.js';
import { Time } from '../../content/time.js';
import type { KnownTask, TimelineItem } from '../session/known-task.js';
import { readQuestion } from '../session/question.js';

const MAX_ITEMS = 100;
const NONE: Artifact[] = [];

export function Timeline({ task: { id, timeline, artifacts } }: { task: KnownTask }): ReactNode {
  const skipped = Math.max(0, timeline.length - MAX_ITEMS);
  return (
    <ol className="timeline" aria-label="Timeline">
      {skipped > 0 && <li className="hint">{skipped} earlier steps</li>}
      {timeline.slice(skipped).map((item, index) => (
        <Item
          key={skipped + index}
          item={item}
          spoken={id ? 'asked' : 'replied'}
          results={item.status && isFinal(item.status.state) ? artifacts : NONE}
        />
      ))}
    </ol>
  );
}

interface ItemProps {
  item: TimelineItem;
  /** What to call a message of the agent's that came with no status. */
  spoken: string;
  results: Artifact[];
}

const Item = memo(function Item({ item: { status, message }, spoken, results }: ItemProps): ReactNode {
  if (message?.role === 'ROLE_USER') {
    return (
      <li>
        <details>
          <summary>{message.messageId.startsWith('a2a-app-') ? 'the app answered' : 'you sent'}</summary>
          <Parts parts={message.parts} />
        </details>
      </li>
    );
  }
  const { kind, prompt, problems } = readQuestion(message ?? status?.message);
  const state = status ? stateInWords(status.state) : spoken;
  return (
    <li data-state={state}>
      <div className="step">
        <span>{state}</span>
        {status?.timestamp && <Time at={status.timestamp} />}
      </div>
      {problems.length > 0 ? (
        <p className="text">{problemsInWords(problems)}</p>
      ) : kind === 'skill' ? (
        <p>Which skill?</p>
      ) : (
        <Parts parts={withoutRepeats(prompt, results)} />
      )}
    </li>
  );
});
