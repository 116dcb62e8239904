import type { Artifact, Task, TaskEvent } from 'nest-a2a';

/** What a caller makes of a stream, by the protocol's rules alone and with none of the library's code. */
export function rebuild(events: TaskEvent[]): {
  state?: string;
  artifacts: Record<string, Artifact['parts']>;
} {
  let state: string | undefined;
  let artifacts: Record<string, Artifact['parts']> = {};
  for (const { task, statusUpdate, artifactUpdate } of events) {
    if (task) ({ state, artifacts } = resultOf(task));
    if (statusUpdate) state = statusUpdate.status.state;
    if (!artifactUpdate) continue;
    const { artifactId, parts } = artifactUpdate.artifact;
    const held = artifactUpdate.append ? [...artifacts[artifactId]!] : [];
    for (const part of parts.filter(({ text }) => text !== '')) {
      const last = held.at(-1);
      if (last?.text !== undefined && part.text !== undefined && part === parts[0]) {
        held[held.length - 1] = { ...last, text: last.text + part.text };
      } else held.push(part);
    }
    if (held.length > 0) artifacts[artifactId] = held;
    else delete artifacts[artifactId];
  }
  return { state, artifacts };
}

export function resultOf({ status, artifacts = [] }: Task) {
  return {
    state: status.state as string,
    artifacts: Object.fromEntries(artifacts.map((one) => [one.artifactId, one.parts])),
  };
}

/** The parts of the `response` artifact. */
export function responseOf(task: Task) {
  return task.artifacts?.find(({ artifactId }) => artifactId === 'response')?.parts;
}

/** The first text of the status message. */
export function statusText(task: Task): string {
  return task.status.message?.parts.find(({ text }) => text !== undefined)?.text ?? '';
}

export function deferred<T = void>() {
  let resolve!: (value: T) => void;
  const promise = new Promise<T>((settle) => (resolve = settle));
  return { promise, resolve };
}
