import { useId, useState, type ReactNode } from 'react';

interface Props {
  action: string;
  tone?: 'primary' | 'danger';
  /** What the action does. */
  children: ReactNode;
  onConfirm: () => void;
}

/** The dialog keeps the props that it opened with, so that what is confirmed is what was read. */
export function ConfirmButton(props: Props): ReactNode {
  const [shown, setShown] = useState<Props>();
  const id = useId();
  return (
    <>
      <button type="button" className={props.tone} onClick={() => setShown(props)}>
        {props.action}
      </button>
      {shown && (
        <dialog ref={showModal} aria-labelledby={id} onClose={() => setShown(undefined)}>
          <h2 id={id}>{shown.action}?</h2>
          {shown.children}
          <form method="dialog" className="actions">
            <button>Go back</button>
            <button className={shown.tone ?? 'primary'} onClick={shown.onConfirm}>
              {shown.action}
            </button>
          </form>
        </dialog>
      )}
    </>
  );
}

function showModal(dialog: HTMLDialogElement | null): void {
  dialog?.showModal();
}
