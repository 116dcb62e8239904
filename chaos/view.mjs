/** What a reader knows of a task: its state, and the text of its result. */
export const NOTHING = { state: undefined, text: '' };

export const isFinal = (state) => /COMPLETED|FAILED|CANCELED|REJECTED/.test(state);

export const textOf = (content) => content?.parts.map((part) => part.text ?? '').join('') ?? '';

/** The view after an A2A event, by the protocol's rules and with none of the library's code. */
export function apply(view, { task, statusUpdate, artifactUpdate }) {
  if (task) return { state: task.status.state, text: task.artifacts?.map(textOf).join('') ?? '' };
  if (statusUpdate) return { ...view, state: statusUpdate.status.state };
  return { ...view, text: (artifactUpdate.append ? view.text : '') + textOf(artifactUpdate.artifact) };
}
