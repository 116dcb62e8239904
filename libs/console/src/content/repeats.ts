import type { Artifact, Part } from '../../../a2a/src/wire/types.js';

/** The parts that no artifact has. An agent may repeat its result in the status, for callers that read only that. */
export function withoutRepeats(parts: readonly Part[], artifacts: readonly Artifact[]): Part[] {
  const results = artifacts.flatMap((artifact) => artifact.parts);
  const contentOf = ({ text, data, raw, url }: Part): string => JSON.stringify({ text, data, raw, url });
  const shown = new Set(parts.length > 0 ? results.map(contentOf) : []);
  return parts.filter((part) => !shown.has(contentOf(part)));
}
