import { useRef, type DOMAttributes } from 'react';

const DOUBLE_PRESS_MS = 500;

/**
 * Props for a form that a double click or a double Enter submits once. Being busy is no guard, since a
 * server can answer between the two presses. Ctrl+Enter submits from any field.
 */
export function useSingleSubmit(submit: () => void): DOMAttributes<HTMLFormElement> {
  const pressedAt = useRef(-Infinity);
  const isRepeat = (at: number): boolean => {
    const gap = at - pressedAt.current;
    pressedAt.current = at;
    return gap < DOUBLE_PRESS_MS;
  };
  return {
    onSubmit(event) {
      event.preventDefault();
      submit();
    },
    onChange: () => (pressedAt.current = -Infinity),
    // Enter in a field comes here too, as a click on the button. Only a mouse counts its own clicks.
    onClick(event) {
      if (!(event.target as Element).closest('[type=submit]')) return;
      const byMouse = (event.nativeEvent as PointerEvent).pointerType === 'mouse';
      if (event.detail > 1 || (!byMouse && isRepeat(event.timeStamp))) event.preventDefault();
    },
    onKeyDown(event) {
      if (event.key !== 'Enter' || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      if (!isRepeat(event.timeStamp)) event.currentTarget.requestSubmit();
    },
  };
}
