import type { Hold } from '../holds.js';
import type { Connection } from './connection.js';
import type { Entry } from './format.js';
import type { Reply } from './reply-parser.js';

/** Jobs of one queue that the server has just reserved for a connection, and that nobody has read yet. */
export interface Delivery {
  connection: Connection;
  queue: string;
  replies: Reply[];
  /** When they were asked for, on `performance.now()`. */
  leasedAt: number;
}

/** A job that one connection has reserved. Only that connection can touch, release or bury it. */
export interface Reservation extends Hold {
  connection: Connection;
  brokerId: string;
  entry: Entry;
}

/** Starts the job's time to run again, and answers whether it was still ours. */
export async function touch({ connection, brokerId }: Reservation): Promise<boolean> {
  const [reply] = await connection.send([`touch ${brokerId}`]);
  return reply.status === 'TOUCHED';
}

/** Tests the leases that may have run out, and gives those that have. Nothing, at once, if all are fresh. */
export function lapsed(holds: readonly Reservation[]): Promise<Set<Reservation>> | undefined {
  const now = performance.now();
  const doubtful = holds.filter(({ leasedAt, leaseMs }) => now - leasedAt > leaseMs / 2);
  if (doubtful.length === 0) return undefined;
  return Promise.all(doubtful.map(touch)).then((kept) => new Set(doubtful.filter((_, at) => !kept[at])));
}
