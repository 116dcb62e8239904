// A2A does not say where in a task the answer goes. This library puts it in the artifact `response`. Mastra and CrewAI
// use an artifact of their own naming; ADK has one for each thought, tool call and reply; the SDKs' samples may use the
// last status message; and Microsoft's Agent Framework sends it while still working, so it ends up in the history.
// Most SDKs store each chunk of a stream as a part.
import { textOf } from '../../content/parts.js';
import { readMarker } from '../../wire/question-marker.js';
import type { Artifact, Message, Part, SendResponse, Task } from '../../wire/types.js';
import { asQuestion } from './adk-confirmation.js';

const UUID = /^[\da-f]{8}-[\da-f]{4}-([\da-f])[\da-f]{3}-[\da-f]{4}-[\da-f]{12}$/i;

/** One place where an agent may have put its result. */
export interface Place {
  parts: Part[];
  text: string;
}

/** The places, the likeliest first. */
export interface Places {
  response: Place;
  /** The other artifacts, last first, and then the status message or what was said before it. */
  others: Place[];
}

export function placesOf({ task, message }: SendResponse): Places {
  if (!task) return { response: inMessage(message.parts), others: [] };
  const artifacts = task.artifacts ?? [];
  const byId = artifacts.find(({ artifactId }) => artifactId === 'response');
  const response = byId ?? artifacts.findLast(({ name }) => name === 'response');
  if (isOurs(task)) {
    const rest = artifacts.filter((artifact) => artifact !== response);
    const others = [...rest.map(({ parts }) => parts).reverse(), statusParts(task)];
    return { response: inMessage(response?.parts ?? []), others: others.map(inMessage) };
  }
  // Neighbours with one name, or with none, may be the chunks of one text.
  const groups: Artifact[][] = [];
  for (const artifact of artifacts) {
    const group = groups.at(-1);
    if (group && group[0] !== byId && artifact !== byId && group[0]?.name === artifact.name)
      group.push(artifact);
    else groups.push([artifact]);
  }
  const placesIn = (group: Artifact[]): Place[] => lastFirst(group.map(inArtifact));
  const main = groups.find((group) => response && group.includes(response));
  const [first = inMessage([]), ...drafts] = main ? placesIn(main) : [];
  const others = groups.filter((group) => group !== main).reverse();
  const said = answerInHistory(task).map(({ parts }) => inMessage(parts));
  return {
    response: first,
    others: [...others.flatMap(placesIn), ...drafts, inMessage(statusParts(task)), ...lastFirst(said)],
  };
}

export function statusParts(task: Task): Part[] {
  return asQuestion(task.status.message?.parts ?? []);
}

/** Whether a completed task shows no answer, so that its history may have one. */
export function seemsSilent(task: Task): boolean {
  const hasParts = [task.status.message, ...(task.artifacts ?? [])].some((holder) => holder?.parts.length);
  return task.status.state === 'TASK_STATE_COMPLETED' && !hasParts && !isOurs(task);
}

/** What the agent said after the last message to it, where the task shows no other answer. */
export function answerInHistory(task: Task): Message[] {
  const history = seemsSilent(task) ? (task.history ?? []) : [];
  const since = history.slice(history.findLastIndex(({ role }) => role !== 'ROLE_AGENT') + 1);
  return since.filter((message) => readMarker(message).id === undefined);
}

export function isThought({ metadata }: Part): boolean {
  return metadata?.adk_thought === true;
}

/** ADK marks a tool's call and response, and code that it ran, with their type. */
function answerParts(parts: Part[]): Part[] {
  return parts.filter((part) => !isThought(part) && part.metadata?.adk_type === undefined);
}

/**
 * This library joins chunks as it stores them, so its parts are whole. A replayed call has no card at hand, so a task is
 * known by its ids: a version 7 UUID for itself, and words for its artifacts.
 */
function isOurs({ id, artifacts = [] }: Task): boolean {
  return UUID.exec(id)?.[1] === '7' && !artifacts.some(({ artifactId }) => UUID.test(artifactId));
}

function inMessage(all: Part[]): Place {
  const parts = answerParts(all);
  return { parts, text: textOf(parts) };
}

/** Neighbouring texts are chunks of one, unless each ends a sentence and the next begins one with no space between. */
function inArtifact(artifact: Artifact): Place {
  const parts = answerParts(artifact.parts);
  const runs: string[][] = [[]];
  for (const { text } of parts) {
    if (text === undefined) runs.push([]);
    else if (text) runs.at(-1)?.push(text);
  }
  const areWhole = (run: string[]): boolean =>
    run.every((text, at) => at === 0 || (/[.!?:]$/.test(run[at - 1] ?? '') && /^\p{Lu}/u.test(text)));
  const texts = runs.map((run) => run.join(areWhole(run) ? '\n' : ''));
  return { parts, text: texts.filter(Boolean).join('\n') };
}

/** Some agents give each chunk an artifact or a message of its own. Others give one to each draft. */
function lastFirst(places: Place[]): Place[] {
  const start = places.findLastIndex(({ text }) => !text);
  const tail = places.slice(start + 1);
  if (!areChunks(tail.map(({ text }) => text))) return places.toReversed();
  const joined = { parts: tail.flatMap(({ parts }) => parts), text: tail.map(({ text }) => text).join('') };
  return [joined, ...places.slice(0, start + 1).reverse()];
}

function areChunks(texts: string[]): boolean {
  const pairs = texts.slice(1).map((text, at) => [texts[at] as string, text] as const);
  // Each may be the whole text so far.
  if (pairs.every(([before, text]) => text.startsWith(before))) return false;
  // No whole text starts with a space or closing punctuation, or ends with a space. JSON, and scripts without spaces, break elsewhere.
  const isCut = ([before, text]: readonly [string, string]): boolean =>
    /^[ ,.;:!?)\]}]/.test(text) ||
    /(?<![.!?]) $/.test(before.slice(-2)) ||
    (/^\s*\{/.test(before) && !before.includes('}')) ||
    (/[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}]$/u.test(before.slice(-2)) && /^\p{Lo}/u.test(text));
  return pairs.some(isCut);
}
