import type { IncomingMessage, ServerResponse } from 'node:http';

/** Calls back once, when the response has been sent or never will be. */
export function whenOver({ socket }: IncomingMessage, response: ServerResponse, listener: () => void): void {
  if (response.destroyed || socket.destroyed) return listener();
  // A pipelined response has no socket yet, and hears nothing if the connection goes before its turn.
  const sources = response.socket ? [response] : [response, socket];
  const over = (): void => {
    for (const source of sources) source.off('close', over);
    listener();
  };
  for (const source of sources) source.on('close', over);
}
