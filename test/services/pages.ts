import { execFile } from 'node:child_process';
import { setTimeout as delay } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { Browser, BrowserContextOptions, Locator, Page } from 'playwright-core';
import { launchChromium } from './browser.js';

const STEP_TIMEOUT_MS = 90_000;
/** No visible page rests longer between two looks at the server. */
const LONGEST_REST_MS = 10_000;

/** The page that a test opened last. */
export let page: Page;
let browser: Browser;
/** Policy violations, uncaught errors and requests to other hosts. */
const faults: string[] = [];

/** Builds the pages and starts one browser for the file. A test fails on any fault of a page that it opened. */
export function useBrowser(): void {
  beforeAll(async () => {
    await promisify(execFile)(process.execPath, ['libs/console/build.mjs']);
    browser = await launchChromium();
  });
  afterEach(async () => {
    await Promise.all(browser.contexts().map((context) => context.close()));
    if (faults.length > 0) throw new Error(faults.splice(0).join('\n'));
  });
  afterAll(() => browser?.close());
}

/** Opens the URL as another person would: with cookies, storage and connections of its own. */
export async function visit(url: string, options: BrowserContextOptions = {}): Promise<Page> {
  const context = await browser.newContext({
    permissions: ['clipboard-read', 'clipboard-write'],
    // With no graphics card, a pulsing badge keeps a core busy.
    reducedMotion: 'reduce',
    ...options,
  });
  context.setDefaultTimeout(STEP_TIMEOUT_MS);
  await context.clock.install();
  await context.route(
    ({ origin }) => origin !== new URL(url).origin,
    (route) => (faults.push(`request to ${route.request().url()}`), route.abort()),
  );
  await context.exposeFunction('fault', (text: string) => faults.push(text));
  await context.addInitScript(
    'addEventListener("securitypolicyviolation", (e) => fault(e.violatedDirective))',
  );
  context.on('weberror', (error) => faults.push(error.error().message));
  page = await context.newPage();
  await page.goto(url);
  return page;
}

/** Opens another tab beside `page`. */
export async function newTab(url: string): Promise<void> {
  page = await page.context().newPage();
  await page.goto(url);
}

/** Waits for what a page finds out by asking again, and moves its clock on so that it does not rest first. */
export async function soon(event: Promise<void>, on = page): Promise<void> {
  const happened = event.then(() => true);
  while (!(await Promise.race([happened, delay(100, false)]))) await on.clock.fastForward(LONGEST_REST_MS);
}

export const button = (name: string, on = page): Locator => on.getByRole('button', { name, exact: true });
export const radio = (name: string, on = page): Locator => on.getByRole('radio', { name, exact: true });
export const field = (name: string, on = page): Locator => on.getByLabel(name, { exact: true });
export const result = (): Locator => page.getByRole('article', { name: 'response' });
export const words = async (locator: Locator): Promise<string> =>
  (await locator.innerText()).replace(/\s+/g, ' ');
export const taskId = (): Promise<string> => page.locator('.ids').innerText();
export const reaches = (state: string, on = page): Promise<void> =>
  field('State', on).getByText(state, { exact: true }).waitFor();

export async function fill(values: Record<string, string>): Promise<void> {
  for (const [name, value] of Object.entries(values)) await field(name).fill(value);
}

export async function openConsole(
  agentUrl: string,
  skill: string,
  options?: BrowserContextOptions,
): Promise<void> {
  await visit(`${agentUrl}/console`, options);
  await choose(skill);
}

export function choose(skill: string): Promise<void> {
  return page
    .getByRole('navigation')
    .getByRole('button', { name: new RegExp(`^${skill.replace('-', '.')}$`, 'i') })
    .click();
}
