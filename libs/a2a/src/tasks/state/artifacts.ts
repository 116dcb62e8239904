import type { Artifact, Part, TaskArtifactUpdate } from '../../wire/types.js';

type Update = Pick<TaskArtifactUpdate, 'artifact' | 'append' | 'lastChunk'>;

/**
 * The artifact after an update, or `undefined` if nothing is left of it. Neighbouring text chunks become
 * one part, and an empty text only stays where it is a whole result. `existing` may be changed in place.
 */
export function mergeArtifact(existing: Artifact | undefined, update: Update): Artifact | undefined {
  const { artifact, append, lastChunk } = update;
  if (!append || !existing) {
    const parts =
      lastChunk && !append ? [...artifact.parts] : artifact.parts.filter((part) => !isBlank(part));
    return parts.length > 0 ? { ...artifact, parts } : undefined;
  }
  const { parts } = existing;
  artifact.parts.forEach((part, index) => {
    if (isBlank(part)) return;
    const last = parts.at(-1);
    const joined = index === 0 && last ? joinText(last, part) : undefined;
    if (joined) parts[parts.length - 1] = joined;
    else parts.push(part);
  });
  return existing;
}

/** Applies an update to a task's list of artifacts, in place. */
export function applyArtifactUpdate(artifacts: Artifact[], update: Update): void {
  const index = artifacts.findIndex(({ artifactId }) => artifactId === update.artifact.artifactId);
  const merged = mergeArtifact(artifacts[index], update);
  if (index >= 0) artifacts.splice(index, 1, ...(merged ? [merged] : []));
  else if (merged) artifacts.push(merged);
}

/** Two chunks of the same text as one part; `undefined` if they are not that. */
export function joinText(first: Part, second: Part): Part | undefined {
  if (first.text === undefined || second.text === undefined || first.mediaType !== second.mediaType)
    return undefined;
  if (
    first.metadata !== second.metadata &&
    JSON.stringify(first.metadata) !== JSON.stringify(second.metadata)
  ) {
    return undefined;
  }
  return { ...first, text: first.text + second.text };
}

/** A copy that later merges do not reach. Parts themselves are never changed, so they are shared. */
export function copyArtifact(artifact: Artifact): Artifact {
  return { ...artifact, parts: [...artifact.parts] };
}

function isBlank(part: Part): boolean {
  return part.text === '' && !part.metadata;
}
