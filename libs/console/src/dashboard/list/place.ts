/** Where the viewer was in a list, when they opened a task from it. */
export interface Place {
  address: string;
  taskId: string;
  scrollY: number;
}

let place: Place | undefined;

// The browser would scroll before the rows have come.
history.scrollRestoration = 'manual';

export function lastPlace(): Place | undefined {
  return place;
}

export function keepPlace(taskId: string): void {
  place = { address: location.hash || '#', taskId, scrollY };
}

/** Goes back to the place, if it was in this list. */
export function returnToPlace(list: HTMLElement | null): void {
  if (!list || place?.address !== (location.hash || '#')) return;
  list.querySelector<HTMLElement>(`[href$="${place.taskId}"]`)?.focus({ preventScroll: true });
  scrollTo(0, place.scrollY);
  place = undefined;
}
