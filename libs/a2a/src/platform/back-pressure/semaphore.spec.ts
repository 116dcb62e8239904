import { Semaphore, type Permit } from './semaphore.js';

afterEach(() => jest.useRealTimers());

it('lets work in by its order, never past the capacity by more than one piece, and loses none of it', async () => {
  let seed = 1;
  const random = (below: number) => (seed = (seed * 48271) % 2147483647) % below;
  const semaphore = new Semaphore(100);
  const held: { permit: Permit; weight: number }[] = [];
  const admitted: number[] = [];
  const used = () => held.reduce((sum, { weight }) => sum + weight, 0);
  for (let n = 0; n < 500 || held.length > 0;) {
    if (n < 500 && random(2) === 0) {
      const [number, weight] = [n++, 1 + random(120)];
      void semaphore.take(weight).then((permit) => (held.push({ permit, weight }), admitted.push(number)));
    } else {
      const [gone] = held.splice(random(held.length || 1), 1);
      gone?.permit.release();
      gone?.permit.release();
    }
    await Promise.resolve();
    expect(used() - (held.at(-1)?.weight ?? 0)).toBeLessThan(100);
    expect(semaphore.isFull).toBe(used() >= 100);
  }
  expect(admitted).toEqual(Array.from({ length: 500 }, (_, n) => n));
});

it('gives a 503 to work whose turn does not come, and its place to the next', async () => {
  jest.useFakeTimers();
  const semaphore = new Semaphore(1);
  const permit = await semaphore.take(1);
  const refused = semaphore.take(1);
  jest.advanceTimersByTime(15_000);
  const next = semaphore.take(1);
  jest.advanceTimersByTime(5000);
  await expect(refused).rejects.toMatchObject({ kind: 'Unavailable' });
  permit.release();
  (await next).release();
  expect(semaphore.isFull).toBe(false);
});

it('cuts a slow caller only once the semaphore is full', async () => {
  jest.useFakeTimers();
  const [semaphore, cut] = [new Semaphore(2), jest.fn()];
  (await semaphore.take(1)).onStall(cut);
  jest.advanceTimersByTime(60_000);
  expect(cut).not.toHaveBeenCalled();
  await semaphore.take(1);
  jest.advanceTimersByTime(1000);
  expect(cut).toHaveBeenCalledTimes(1);
});
