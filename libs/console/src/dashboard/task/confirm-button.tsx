import { useId, useRef, type ReactNode } from 'react';

interface Props {
  action: string;
  tone: 'primary' | 'danger';
  /** What the action does. */
  children: ReactNode;
  onConfirm: () => void;
}

export function ConfirmButton({ action, tone, children, onConfirm }: Props): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  return (
    <>
      <button type="button" className={tone} onClick={() => dialog.current?.showModal()}>
        {action}
      </button>
      <dialog ref={dialog} aria-labelledby={id}>
        <h2 id={id}>{action}?</h2>
        <p>{children}</p>
        <form method="dialog" className="actions">
          <button>Go back</button>
          <button className={tone} onClick={onConfirm}>
            {action}
          </button>
        </form>
      </dialog>
    </>
  );
}
