interface Waiting<Ask, Answer> {
  ask: Ask;
  resolve: (answer: Answer) => void;
  reject: (error: unknown) => void;
}

const ASKS_PER_BATCH = 100;

/**
 * Turns many small requests to a server into few: those of one tick go together, as do those that come
 * while the server is busy. A request joins only a batch that has not left, so its answer is never stale.
 */
export function gathered<Ask, Answer>(
  answerAll: (asks: Ask[]) => Promise<Answer[]>,
): (ask: Ask) => Promise<Answer> {
  const waiting: Waiting<Ask, Answer>[] = [];
  let busy = false;

  function schedule(): void {
    if (busy || waiting.length === 0) return;
    busy = true;
    setImmediate(() => void send());
  }

  async function send(): Promise<void> {
    const batch = waiting.splice(0, ASKS_PER_BATCH);
    try {
      const answers = await answerAll(batch.map(({ ask }) => ask));
      batch.forEach(({ resolve }, index) => resolve(answers[index] as Answer));
    } catch (error) {
      // Those queued behind a failure would only wait as long again to hear the same.
      for (const { reject } of [...batch, ...waiting.splice(0)]) reject(error);
    }
    busy = false;
    schedule();
  }

  return (ask) =>
    new Promise((resolve, reject) => {
      waiting.push({ ask, resolve, reject });
      schedule();
    });
}
