/** Stands for a change that BullMQ refused, because the job is gone, is in another state or is locked by another. */
export const REFUSED = Symbol('refused');

export function toRefusal(error: unknown): typeof REFUSED {
  const { code } = error as { code?: unknown };
  if (typeof code === 'number' && code < 0) return REFUSED;
  throw error;
}

/** Answers whether BullMQ made a change. */
export async function applied(change: Promise<unknown>): Promise<boolean> {
  return (await change.catch(toRefusal)) !== REFUSED;
}
