import type { BrowserContextOptions, Page } from 'playwright-core';
import { button, field, page, radio, visit } from './pages.js';

export const PHONE = { viewport: { width: 360, height: 640 } };

/** Opens the URL with the cookie of the app's own login. */
export function visitAs(name: string, url: string, options?: BrowserContextOptions): Promise<Page> {
  const cookie = { name: 'name', value: name, domain: '127.0.0.1', path: '/', expires: -1 };
  const cookies = [{ ...cookie, httpOnly: true, secure: false, sameSite: 'Lax' as const }];
  return visit(url, { storageState: { cookies, origins: [] }, ...options });
}

export const region = (name: string, on = page) => on.getByRole('region', { name, exact: true });
export const link = (name: string | RegExp) => page.getByRole('link', { name });
export const rows = () => field('Tasks').getByRole('link');
export const dialog = () => page.getByRole('dialog');

export async function decide(choice: string, on = page): Promise<void> {
  await radio(choice, on).check();
  await button('Send answer', on).click();
}

/** Gives what the dialog said. */
export async function confirm(action: string): Promise<string> {
  await button(action).click();
  const said = await dialog().innerText();
  await dialog().getByRole('button', { name: action }).click();
  return said.replace(/\s+/g, ' ');
}
