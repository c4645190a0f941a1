import { Appetite } from '../appetite.js';
import type { ClaimedJob, ExchangeRequest, Want } from '../contract/working.js';
import { whereAvailable, type Fleet } from './fleet.js';
import { Lookout, type LookoutParts } from './lookout.js';
import type { Reception } from './reception.js';
import type { Server } from './server.js';

/** What one exchange has claimed. */
export interface Haul {
  jobs: ClaimedJob[];
  /** A queue ran out of jobs, and only a poll will tell of its next. */
  starved: boolean;
  /** The search was cut short. */
  more: boolean;
}

/** The part of a haul that is from one queue. */
interface Lot {
  jobs: ClaimedJob[];
  cutShort: boolean;
}

/** Finds jobs for an exchange: those that a lookout has caught, or else those that are ready. It never blocks. */
export class Claimer {
  private readonly appetite = new Appetite();
  private readonly hungry = new Set<string>();
  private readonly lookouts: Map<Server, Lookout>;

  constructor(
    private readonly fleet: Fleet,
    private readonly reception: Reception,
    private readonly parts: Omit<LookoutParts, 'hungry'>,
  ) {
    const shared = { ...parts, hungry: this.hungry };
    this.lookouts = new Map(fleet.servers.map((server) => [server, new Lookout(server, shared)]));
  }

  async claim(request: ExchangeRequest): Promise<Haul> {
    const { wants, claim } = request;
    const servers = await this.fleet.shuffled();
    const lots = await Promise.all(wants.map((want) => this.fill(servers, request, want)));
    const more = lots.some(({ cutShort }) => cutShort);
    const dry = wants.filter(({ slots }, at) => lots[at].jobs.length < slots).map(({ queue }) => queue);
    // A lookout takes jobs from the server, so it waits only while a worker listens for it.
    if (this.parts.audience.isHeard) {
      for (const queue of dry) if (this.parts.format.tubesOf(queue).length > 0) this.hungry.add(queue);
      if (!more) for (const lookout of this.lookouts.values()) lookout.post();
    }
    return {
      jobs: lots.flatMap(({ jobs }) => jobs).filter(({ id }) => this.parts.holds.get(id)?.claim === claim),
      starved: !more && !dry.every((queue) => this.awaits(queue)),
      more,
    };
  }

  /** Whether the lookouts will announce the next job of a queue, on whichever server. */
  awaits(queue: string): boolean {
    return [...this.lookouts].every(([server, lookout]) => !server.isUp || lookout.covers(queue));
  }

  /** Waits no longer for queues other than these. */
  keepTo(queues: readonly string[]): void {
    const kept = new Set(queues);
    for (const queue of this.hungry) if (!kept.has(queue)) this.hungry.delete(queue);
    if (kept.size === 0) for (const lookout of this.lookouts.values()) lookout.standDown();
  }

  private async fill(servers: readonly Server[], request: ExchangeRequest, given: Want): Promise<Lot> {
    const want = this.parts.format.claimsAhead ? given : { ...given, ahead: 0 };
    if (want.slots + want.ahead === 0) return { jobs: [], cutShort: false };
    if (want.slots > 0) this.hungry.delete(want.queue);
    return this.collect(request, want) ?? this.reserve(servers, request, want);
  }

  /** A job that has been caught starts without another round trip. The worker then asks for the rest. */
  private collect(request: ExchangeRequest, { queue, slots }: Want): Promise<Lot> | undefined {
    for (const lookout of this.lookouts.values()) {
      const handed = lookout.handOver(queue, (delivery) => this.reception.admit(delivery, request));
      if (handed)
        return handed.then((holds) => ({ jobs: holds.map(({ entry }) => entry), cutShort: holds.length < slots }));
    }
    return undefined;
  }

  private async reserve(servers: readonly Server[], request: ExchangeRequest, want: Want): Promise<Lot> {
    const jobs: ClaimedJob[] = [];
    let previous: Promise<unknown> = Promise.resolve();
    // One server after another, since each is asked only for what is still missing.
    const cutShort = await whereAvailable(servers, (server) => {
      const taken = previous.then(() => this.take(server, request, want, jobs));
      previous = taken.catch(() => undefined);
      return taken;
    });
    return { jobs, cutShort: cutShort.includes(true) };
  }

  private async take(server: Server, request: ExchangeRequest, want: Want, jobs: ClaimedJob[]): Promise<boolean> {
    const { queue } = want;
    const watch = this.parts.format.tubesOf(queue);
    if (watch.length === 0 || this.lookouts.get(server)!.covers(queue)) return false;
    return this.appetite.fill(`${server.address.label} ${queue}`, want, jobs, async (count) => {
      const connection = server.reserving();
      const leasedAt = performance.now();
      const answers = await connection.send(Array<string>(count).fill('reserve-with-timeout 0'), { watch });
      // DEADLINE_SOON, like TIMED_OUT, is said only when no job is ready.
      const replies = answers.filter((reply) => reply.body);
      const admitted = await this.reception.admit({ connection, queue, replies, leasedAt }, request);
      for (const { entry } of admitted) jobs.push(entry);
      return replies.length;
    });
  }
}
