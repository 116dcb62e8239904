/** Each keeps a task's fold until its work is done, and one can be as large as `limits.taskBytes`. */
const AT_ONCE = 4;

/** Does the work for each task, and goes on past failures. */
export async function fewAtATime<T>(tasks: T[], work: (task: T) => Promise<unknown>): Promise<void> {
  const left = tasks.values();
  const worker = async (): Promise<void> => {
    for (const task of left) await work(task).catch(() => undefined);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, worker));
}
