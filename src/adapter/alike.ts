import type { NewJob } from './contract/inserting.js';

/** Whether two jobs differ only in id and payload, so that a store can write what they share once. */
export function areAlike(a: NewJob, b: NewJob): boolean {
  return (
    a.name === b.name &&
    a.queue === b.queue &&
    a.priority === b.priority &&
    a.delayMs === b.delayMs &&
    a.runAt === b.runAt &&
    a.key === b.key &&
    a.meta === b.meta &&
    a.batch === b.batch &&
    !(a.unique ?? b.unique ?? a.begun ?? b.begun)
  );
}
