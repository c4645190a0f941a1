import { clearTimeout, setTimeout } from 'node:timers';
import type { Holds } from '../holds.js';
import type { ReadyPoller } from '../ready-poller.js';
import type { Connection } from './connection.js';
import type { Format } from './format.js';
import { parseStats } from './protocol.js';
import type { Delivery, Reservation } from './reservation.js';
import type { Server } from './server.js';

// Short, since a wait can be neither changed nor told from a silent server until it ends.
const WAIT = 'reserve-with-timeout 1';
// A worker that has not come for its job within this long is full or stopping.
const PATIENCE_MS = 50;
// A job keeps the connection that it came on. With this many of them running, the worker polls.
const MAX_CONNECTIONS = 8;

/** What the lookouts of one adapter share. */
export interface LookoutParts {
  format: Format;
  holds: Holds<Reservation>;
  /** The queues in which a worker has a free slot, and has found no job. */
  hungry: Set<string>;
  audience: Pick<ReadyPoller, 'isHeard' | 'notify'>;
}

/**
 * Waits in `reserve` on one server, and keeps the job that comes for the next exchange. A wait would hold up touches
 * and outcomes, so it uses a connection that has no job. Closing that hands the job back, with nothing counted.
 */
export class Lookout {
  /** Its connections, each with the last job that it gave to the worker. */
  private readonly posts = new Map<Connection, Reservation | undefined>();
  private duty?: { connection: Connection; queues: ReadonlySet<string> };
  private caught?: { delivery: Delivery; timer: NodeJS.Timeout };

  constructor(
    private readonly server: Server,
    private readonly parts: LookoutParts,
  ) {}

  /** Whether the queue's next job on this server comes here, so that another reserve could only overtake it. */
  covers(queue: string): boolean {
    return !this.caught && this.duty?.queues.has(queue) === true;
  }

  /** Starts to wait for the hungry queues, unless it is busy or has no connection left. */
  post(): void {
    const { hungry, format } = this.parts;
    if (this.duty || hungry.size === 0 || !this.server.isUp) return;
    const connection = this.freeConnections()[0] ?? this.dial();
    if (!connection) return;
    const queues = [...hungry];
    const duty = (this.duty = { connection, queues: new Set(queues) });
    const watch = queues.flatMap((queue) => format.tubesOf(queue));
    this.wait(connection, queues, watch).catch(() => {
      if (this.duty === duty) this.standDown();
    });
  }

  /** Gives the job that has come for a queue, if any, to `admit`. */
  handOver(queue: string, admit: (delivery: Delivery) => Promise<Reservation[]>): Promise<Reservation[]> | undefined {
    if (this.caught?.delivery.queue !== queue) return undefined;
    const { delivery, timer } = this.caught;
    clearTimeout(timer);
    this.duty = this.caught = undefined;
    if (delivery.connection.error) return undefined;
    return delivery.connection.during(async () => {
      const admitted = await admit(delivery);
      this.posts.set(delivery.connection, admitted[0]);
      return admitted;
    });
  }

  /** Stops waiting, and hands back the job that no exchange has taken. */
  standDown(): void {
    clearTimeout(this.caught?.timer);
    this.duty?.connection.hangUp();
    this.duty = this.caught = undefined;
  }

  private async wait(connection: Connection, queues: string[], watch: string[]): Promise<void> {
    const leasedAt = performance.now();
    const [reply] = await connection.send([WAIT], { watch });
    if (connection.error) throw connection.error;
    if (reply.status === 'TIMED_OUT') {
      for (const spare of this.freeConnections()) if (spare !== connection) spare.close();
      this.duty = undefined;
      return this.post();
    }
    if (!reply.body) return this.standDown();

    const queue = queues.length === 1 ? queues[0] : await this.queueOf(connection, reply.value);
    if (connection.error) throw connection.error;
    if (queue === undefined) return this.standDown();
    const timer = setTimeout(() => {
      this.parts.hungry.delete(queue);
      this.standDown();
      this.post();
    }, PATIENCE_MS);
    this.caught = { delivery: { connection, queue, replies: [reply], leasedAt }, timer };
    this.parts.audience.notify([queue]);
  }

  private async queueOf(connection: Connection, brokerId: string): Promise<string | undefined> {
    const stats = parseStats((await connection.send([`stats-job ${brokerId}`]))[0]);
    return stats && this.parts.format.placeOf(stats.tube)?.queue;
  }

  private freeConnections(): Connection[] {
    const free: Connection[] = [];
    for (const [connection, hold] of this.posts) {
      if (connection.error) this.posts.delete(connection);
      else if (connection.load === 0 && !(hold && this.parts.holds.get(hold.id) === hold)) free.push(connection);
    }
    return free;
  }

  private dial(): Connection | undefined {
    if (this.posts.size >= MAX_CONNECTIONS) return undefined;
    const connection = this.server.dedicated();
    this.posts.set(connection, undefined);
    return connection;
  }
}
