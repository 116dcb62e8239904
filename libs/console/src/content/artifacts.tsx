import type { ReactNode } from 'react';
import type { Artifact } from '../../../a2a/src/wire/types.js';
import { Parts } from './parts.js';

export function Artifacts({ artifacts }: { artifacts: readonly Artifact[] }): ReactNode {
  return artifacts.map(({ artifactId, name = artifactId, parts }) => (
    <article key={artifactId} className="card artifact" aria-label={name}>
      <h3>{name}</h3>
      <Parts parts={parts} />
    </article>
  ));
}
