import type { ReactNode } from 'react';
import type { TimelineItem, StepView, TaskDetail } from '../../../../a2a/src/server/dashboard/views.js';
import { problemsInWords } from '../../../../a2a/src/wire/problem.js';
import { isWaiting, stateInWords } from '../../../../a2a/src/wire/states.js';
import { Parts } from '../../content/parts.js';
import { withoutRepeats } from '../../content/repeats.js';
import { Time } from '../../content/time.js';
import { plainState } from '../state-badge.js';

const ACTIONS = {
  answered: 'Answered',
  canceled: 'Canceled',
  retried: 'Retried',
  resumed: 'Resumed',
  dismissed: 'Marked as handled',
};
const STEPS = {
  running: ['is running', 'working'],
  retrying: ['will be tried again', 'asked'],
  done: ['done', 'completed'],
  failed: ['failed', 'failed'],
} as const;
const UNDO = {
  pending: 'It is being undone.',
  done: 'It was undone.',
  failed: 'It could not be undone.',
  unknown: 'Whether it was undone is not known.',
};

interface Line {
  title: string;
  /** The state whose colour it has. */
  tone?: string;
  body?: ReactNode;
}

export function Timeline({ task }: { task: TaskDetail }): ReactNode {
  return (
    <ol className="timeline" aria-label="Timeline">
      {task.leftOut > 0 && (
        <li className="hint">{task.leftOut} earlier steps that went well are left out.</li>
      )}
      {task.timeline.map((happening, index) => {
        const { title, tone, body } = lineOf(happening, task);
        return (
          <li key={index} data-state={tone}>
            <div className="step">
              <span>{title}</span>
              {happening.at && <Time at={happening.at} />}
            </div>
            {body}
          </li>
        );
      })}
    </ol>
  );
}

function lineOf(happening: TimelineItem, task: TaskDetail): Line {
  switch (happening.kind) {
    case 'action':
      return {
        title: `${ACTIONS[happening.action]} by ${happening.by ?? 'the app'}`,
        tone: 'acted',
        body: <Parts parts={happening.parts ?? []} />,
      };
    case 'retry':
      return { title: 'Began as a retry', tone: 'acted' };
    case 'event':
      return {
        title: `Event “${happening.name}” arrived`,
        tone: 'acted',
        body: <Parts parts={happening.parts} />,
      };
    case 'unanswered':
      return { title: 'The question was closed with no answer', tone: 'asked' };
    case 'escalated':
      return { title: 'The question was escalated', tone: 'asked' };
    case 'skipped':
      if (happening.problems.length === 0)
        return {
          title: `Event “${happening.name}” came, but the task ended without taking it`,
          tone: 'failed',
        };
      return {
        title: `Event “${happening.name}” was invalid, and passed over`,
        tone: 'failed',
        body: <p className="text">{problemsInWords(happening.problems)}</p>,
      };
    case 'step':
      return stepLine(happening.step);
    case 'message':
      return {
        title: 'Message received',
        body: (
          <details>
            <summary>Show</summary>
            <Parts parts={happening.parts} />
          </details>
        ),
      };
    case 'status': {
      const { state, parts, problems = [], answeredBy } = happening;
      return {
        title: isWaiting(state)
          ? answeredBy === 'app'
            ? 'Asked for an answer'
            : 'Asked the caller'
          : plainState(happening),
        tone: stateInWords(state),
        body:
          problems.length > 0 ? (
            <p className="text">{problemsInWords(problems)}</p>
          ) : (
            <Parts parts={withoutRepeats(parts, task.artifacts)} between={'\n'} />
          ),
      };
    }
  }
}

function stepLine({ name, state, attempts, error, undo, undoError }: StepView): Line {
  const [words, tone] = STEPS[state];
  const needsCheck = undo === 'failed' || undo === 'unknown';
  const notes = [attempts > 1 && `Tried ${attempts} times.`, undo && UNDO[undo], undoError]
    .filter(Boolean)
    .join(' ');
  return {
    title: `Step “${name}” ${words}`,
    tone: needsCheck ? 'failed' : tone,
    body: (
      <>
        {error && <p className="text">{error}</p>}
        {notes && <p className={needsCheck ? 'tone' : 'hint'}>{notes}</p>}
      </>
    ),
  };
}
