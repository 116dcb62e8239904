import type { Part } from '../wire/types.js';
import { textOf } from './parts.js';

// Some frameworks wrap what their user said in an account of the conversation so far. That account has JSON and
// names of its own, and none of them is the caller's choice, input or answer.

/** Google's ADK puts this part before each event of another agent. */
const ADK_HEADING = 'For context:';
const ADK_EVENT = /^\[[^\]\n]{1,200}\] (?:said: |called tool |\S{1,200} tool returned result: )/;
/** Mastra sends one text, whose last turn is the request. */
const MASTRA_OPENING = /^(?:Context|Instructions):\n/;
const MASTRA_TURN = '\n\nuser: ';

/** The parts without any such account. */
export function ownParts(parts: readonly Part[]): Part[] {
  const isQuoting = parts.some(({ text }) => text === ADK_HEADING);
  return parts.flatMap((part) => {
    const { text } = part;
    if (text === undefined) return part;
    if (isQuoting && (text === ADK_HEADING || ADK_EVENT.test(text))) return [];
    const turn = MASTRA_OPENING.test(text) ? text.lastIndexOf(MASTRA_TURN) : -1;
    return turn < 0 ? part : { ...part, text: text.slice(turn + MASTRA_TURN.length) };
  });
}

export function ownWords(parts: readonly Part[]): string {
  return textOf(ownParts(parts));
}
