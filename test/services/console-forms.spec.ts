import { Controller } from '@nestjs/common';
import { AgentSkill, CurrentTask, DataPart, TaskContext } from 'nest-a2a';
import { z } from 'zod';
import { as, NameGuard } from '../fixtures/dashboard-agent.js';
import { startApp, type TestApp } from '../support/app.js';
import {
  button,
  field,
  fill,
  openConsole,
  page,
  radio,
  reaches,
  result,
  soon,
  useBrowser,
  visit,
  words,
} from './pages.js';

const Decision = z.object({
  approved: z.boolean().default(true),
  payout: z.enum(['now', 'later']).default('now'),
});
const Evidence = z.object({ proof: z.unknown(), extra: z.any() });
const Parcel = z.object({
  code: z.string(),
  value: z.number(),
  weight: z.int(),
  insured: z.boolean().default(true),
  speed: z.enum(['slow', 'fast']).default('fast'),
  labels: z.array(z.string()).default(['fragile']),
});

@Controller()
class FormSkills {
  @AgentSkill({ description: 'Asks for a decision that has defaults.' })
  async decide(@CurrentTask() task: TaskContext): Promise<string> {
    return JSON.stringify(await task.ask('Pay?', Decision, { answeredBy: 'app' }));
  }

  @AgentSkill({ description: 'Asks its caller the same.' })
  async confirm(@CurrentTask() task: TaskContext): Promise<string> {
    return JSON.stringify(await task.ask('Pay?', Decision));
  }

  @AgentSkill({ description: 'Asks for values of any type.' })
  async prove(@CurrentTask() task: TaskContext): Promise<string> {
    return JSON.stringify(await task.ask('Proof?', Evidence, { answeredBy: 'app' }));
  }

  @AgentSkill({ description: 'Repeats a parcel.' })
  ship(@DataPart(Parcel) parcel: object): string {
    return JSON.stringify(parcel);
  }
}

let app: TestApp;

useBrowser();

beforeAll(async () => {
  app = await startApp({
    controllers: [FormSkills],
    options: { console: true, dashboard: { path: '/ops', guards: [NameGuard] } },
  });
});

afterAll(() => app?.close());

const received = async (): Promise<unknown> => JSON.parse((await words(result())).replace(/^response /i, ''));
const refusal = (text: RegExp): Promise<void> => page.getByRole('alert').getByText(text).waitFor();

async function openQuestion(skillId: string): Promise<void> {
  const { id } = await app.send('', { skillId });
  await visit(`${app.origin}/ops#task=${id}`, { extraHTTPHeaders: as('ayu') });
}

describe('a question whose choices have defaults', () => {
  async function decide(send: string): Promise<unknown> {
    await button(send).click();
    await refusal(/Nothing was sent. approved: Choose an answer/i);
    expect([await radio('Not set').count(), await page.locator('.rjsf input:checked').count()]).toEqual([
      0, 0,
    ]);
    await radio('No').check();
    await button(send).click();
    await refusal(/Nothing was sent. payout: Choose an answer/i);
    await page.locator('#root_payout').selectOption('later');
    await button(send).click();
    await soon(result().waitFor());
    return received();
  }

  it('is not answered on the dashboard until each is chosen', async () => {
    await openQuestion('decide');
    expect(await decide('Send answer')).toEqual({ approved: false, payout: 'later' });
  });

  it('is not answered in the console until each is chosen', async () => {
    await openConsole(app.url, 'confirm');
    await button('Send').click();
    expect(await decide('Answer')).toEqual({ approved: false, payout: 'later' });
  });
});

it('takes text or JSON for a field of any type, and refuses what it could misread', async () => {
  await openQuestion('prove');
  await fill({ Proof: '{"receipt": 7', Extra: '1.500' });
  await button('Send answer').click();
  await refusal(/Proof: Not valid JSON/);
  await field('Proof').pressSequentially('}');
  await button('Send answer').click();
  await refusal(/Extra: 1.500 can be read in two ways/);
  await fill({ Extra: 'Seen by me' });
  await page.getByText('Read as text').waitFor();
  await button('Send answer').click();
  await soon(result().waitFor());
  expect(await received()).toEqual({ proof: { receipt: 7 }, extra: 'Seen by me' });
});

it("shows a request's defaults, and sends what it shows where JSON of another type was refused", async () => {
  await openConsole(app.url, 'ship');
  expect([await radio('Yes').isChecked(), await radio('Not set').count()]).toEqual([true, 0]);
  expect(await page.locator('#root_speed option:checked').innerText()).toBe('fast');
  await page.getByText('If left empty: ["fragile"]').waitFor();

  await radio('JSON').check();
  await fill({ 'Data as JSON': '{"code": 1041, "value": "5000000", "weight": "2"}' });
  await button('Send').click();
  await reaches('input-required');
  await button('Answer').click();
  await reaches('completed');
  expect(await received()).toEqual({
    code: '1041',
    value: 5_000_000,
    weight: 2,
    insured: true,
    speed: 'fast',
    labels: ['fragile'],
  });
});

/** WCAG's ratio for a badge in each state, as painted on the page when any animation is at its end. */
const CONTRASTS = `['working', 'completed', 'input-required', 'failed', 'canceled'].map((state) => {
  const badge = document.body.appendChild(document.createElement('span'));
  Object.assign(badge, { className: 'badge', textContent: state }).dataset.state = state;
  for (const animation of badge.getAnimations()) animation.currentTime = animation.effect.getTiming().duration;
  const { color, backgroundColor, opacity } = getComputedStyle(badge);
  const luminance = (paint) => {
    const canvas = new OffscreenCanvas(1, 1).getContext('2d');
    for (canvas.fillStyle of [getComputedStyle(document.body).backgroundColor, paint]) {
      canvas.fillRect(0, 0, 1, 1);
      canvas.globalAlpha = opacity;
    }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data]
      .map((byte) => byte / 255)
      .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const ratio = luminance(color) / luminance(backgroundColor);
  return Math.max(ratio, 1 / ratio);
})`;

it.each(['light', 'dark'] as const)(
  'gives each badge a contrast of at least 4.5, in %s',
  async (colorScheme) => {
    await visit(`${app.origin}/ops`, {
      colorScheme,
      reducedMotion: 'no-preference',
      extraHTTPHeaders: as('ayu'),
    });
    const onDashboard = await page.evaluate<number[]>(CONTRASTS);
    await page.goto(`${app.url}/console`);
    expect(Math.min(...onDashboard, ...(await page.evaluate<number[]>(CONTRASTS)))).toBeGreaterThanOrEqual(
      4.5,
    );
  },
);
