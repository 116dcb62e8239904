import { memo, useState, type ReactNode } from 'react';
import { stateInWords } from '../../../../a2a/src/wire/states.js';
import type { Task, TaskEvent } from '../../../../a2a/src/wire/types.js';
import type { Frame } from '../session/frame-log.js';

/** The JSON-RPC requests and responses as they travelled. */
export function Frames({ frames, total }: { frames: Frame[]; total: number }): ReactNode {
  return (
    <>
      {total > frames.length && (
        <p className="hint">
          The last {frames.length} of {total}.
        </p>
      )}
      <ol className="frames">
        {frames.map((frame) => (
          <Row key={frame.number} frame={frame} />
        ))}
      </ol>
    </>
  );
}

const Row = memo(function Row({ frame: { direction, elapsed, body } }: { frame: Frame }): ReactNode {
  const [open, setOpen] = useState(false);
  const [kind, detail] = describe(body);
  return (
    <li>
      <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
        <summary>
          <span className={direction} role="img" aria-label={direction}>
            {direction === 'sent' ? '↑' : '↓'}
          </span>
          <span>{kind}</span>
          <span className="hint detail">{detail}</span>
          <span className="hint">{Math.round(elapsed)} ms</span>
        </summary>
        {open && <pre tabIndex={0}>{JSON.stringify(body, null, 2)}</pre>}
      </details>
    </li>
  );
});

function describe(body: unknown): [kind: string, detail?: string] {
  const { method, result } = (body ?? {}) as { method?: string; result?: TaskEvent & Partial<Task> };
  if (method) return [method];
  if (!result) return ['error'];
  if (result.artifactUpdate) return ['artifactUpdate', result.artifactUpdate.artifact.artifactId];
  const { status } = result.statusUpdate ?? result.task ?? result;
  return status ? [result.statusUpdate ? 'statusUpdate' : 'task', stateInWords(status.state)] : ['message'];
}
