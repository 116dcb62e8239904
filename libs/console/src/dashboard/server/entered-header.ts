type Header = [name: string, value: string];

const KEY = `nest-a2a:header:${location.pathname}`;
let header: Header | undefined;

/** The header that the operator has entered. It outlasts a reload, and ends with the tab. */
export function enteredHeader(): Header | undefined {
  try {
    header ??= (JSON.parse(sessionStorage.getItem(KEY) ?? 'null') as Header | null) ?? undefined;
  } catch {
    // A browser may deny a page its storage. The header then lasts as long as the page.
  }
  return header;
}

export function enterHeader(entered: Header | undefined): void {
  header = entered;
  try {
    sessionStorage.setItem(KEY, JSON.stringify(entered ?? null));
  } catch {
    // As above.
  }
}
