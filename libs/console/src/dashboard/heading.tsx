import { useEffect, useRef, type ReactNode } from 'react';

/** A view's name. It takes the focus when the view opens, so that a keyboard or a screen reader starts there. */
export function Heading({ children }: { children: string }): ReactNode {
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    heading.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, []);
  return (
    <>
      <title>{`${children} · A2A dashboard`}</title>
      <h1 ref={heading} tabIndex={-1}>
        {children}
      </h1>
    </>
  );
}
