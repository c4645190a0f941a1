import { knows } from '../knows.js';
import type { ExchangeRequest } from '../contract/working.js';
import type { Holds } from '../holds.js';
import type { AdapterContext } from '../job-adapter.js';
import type { Connection } from './connection.js';
import type { Entry, Format } from './format.js';
import { parseStats } from './protocol.js';
import { lapsed, type Delivery, type Reservation } from './reservation.js';

// How long a job that is for some other worker stays out of the way, in seconds.
const PASS_ON_DELAY = 5;

/** Reads reserved jobs. It holds those that the worker can run, and buries or passes on the others. */
export class Reception {
  private warnedOfNewer = false;

  constructor(
    private readonly format: Format,
    private readonly holds: Holds<Reservation>,
    private readonly logger: AdapterContext['logger'],
  ) {}

  async admit(delivery: Delivery, { worker, claim, names }: ExchangeRequest): Promise<Reservation[]> {
    const { connection, replies, leasedAt } = delivery;
    const entries = replies.map(({ body }) => this.format.readAlone(body!, delivery.queue));
    if (entries.includes(undefined)) await this.complete(entries, delivery);
    if (connection.error) throw connection.error;
    const admitted: Reservation[] = [];
    const refusals: string[] = [];
    entries.forEach((entry, at) => {
      if (!entry) return;
      const brokerId = replies[at].value;
      // A crash between a put and a delete leaves two copies of a job. They must not run under one claim.
      const held = this.holds.get(entry.id);
      const hasTwin = held && (held.brokerId !== brokerId || held.connection.address !== connection.address);
      if (entry.flaw) this.report(entry, brokerId, connection);
      if (entry.death || (entry.flaw && !entry.newer)) {
        refusals.push(`bury ${brokerId} ${entry.priority}`);
      } else if (entry.newer || hasTwin || !knows(names, entry.name)) {
        refusals.push(`release ${brokerId} ${entry.priority} ${PASS_ON_DELAY}`);
      } else {
        const hold = { id: entry.id, worker, claim, leaseMs: entry.ttr * 1_000, leasedAt, connection, brokerId, entry };
        this.holds.add(hold);
        admitted.push(hold);
      }
    });
    if (refusals.length > 0) await connection.send(refusals);
    // While the event loop was blocked, the server may have given a job to another worker.
    const testing = lapsed(admitted);
    if (!testing) return admitted;
    const lost = await testing;
    for (const hold of lost) this.holds.drop(hold);
    return admitted.filter((hold) => !lost.has(hold));
  }

  /** Fills in the entries that their bodies alone do not describe, from the server's statistics. */
  private async complete(entries: (Entry | undefined)[], { connection, replies }: Delivery): Promise<void> {
    const unread = [...entries.keys()].filter((at) => !entries[at]);
    const answers = await connection.send(unread.map((at) => `stats-job ${replies[at].value}`));
    unread.forEach((at, position) => {
      const stats = parseStats(answers[position]);
      entries[at] = stats && this.format.read(replies[at].body!, stats, connection.address.label);
    });
  }

  private report({ flaw, newer, queue }: Entry, brokerId: string, { address }: Connection): void {
    const job = `job ${brokerId} of the queue "${queue}" at ${address.label}`;
    if (!newer) return this.logger.warn(`Buried ${job}: ${flaw}.`);
    if (!this.warnedOfNewer) this.logger.warn(`Left ${job} for another worker: ${flaw}. Upgrade nestjs-retriable.`);
    this.warnedOfNewer = true;
  }
}
