import type { HeartbeatReply, Outcome } from './contract/working.js';
import { ignore } from './ignore.js';

const TICK_MS = 200;
const LONGEST_RENEWAL_MS = 5_000;

/** A job that this process has taken from a broker, under a lease that runs out unless it is renewed. */
export interface Hold {
  id: string;
  worker: string;
  claim: number;
  leaseMs: number;
  /** When the last request that gave or renewed the lease was sent, on `performance.now()`. */
  leasedAt: number;
}

/** The holds of one adapter. It renews each of them until it is dropped. */
export class Holds<T extends Hold> {
  private readonly byId = new Map<string, T>();
  private readonly renewing = new Set<T>();
  private timer?: NodeJS.Timeout;

  /** `renew` answers whether the broker still counts the job as ours. If it rejects, it is tried again. */
  constructor(private readonly renew: (hold: T) => Promise<boolean>) {}

  add(hold: T): void {
    this.byId.set(hold.id, hold);
    this.timer ??= setInterval(() => this.tick(), TICK_MS).unref();
  }

  get(id: string): T | undefined {
    return this.byId.get(id);
  }

  /** The hold that an outcome speaks of, unless its claim is over. */
  fenced(worker: string, { id, claim }: Outcome): T | undefined {
    const hold = this.byId.get(id);
    return hold?.worker === worker && hold.claim === claim ? hold : undefined;
  }

  drop(hold: T): void {
    if (this.byId.get(hold.id) === hold) this.byId.delete(hold.id);
  }

  dropWhere(isLost: (hold: T) => boolean): void {
    for (const hold of this.byId.values()) if (isLost(hold)) this.drop(hold);
  }

  heldBy(worker: string): HeartbeatReply['held'] {
    return [...this.byId.values()].filter((hold) => hold.worker === worker).map(({ id, claim }) => ({ id, claim }));
  }

  /** The outcomes that hand back all that a worker holds. */
  releasesOf(worker: string): Outcome[] {
    return this.heldBy(worker).map((held) => ({ ...held, type: 'release' }));
  }

  clear(): void {
    this.byId.clear();
    clearInterval(this.timer);
    this.timer = undefined;
  }

  private tick(): void {
    if (this.byId.size === 0) return this.clear();
    const now = performance.now();
    for (const hold of this.byId.values()) {
      if (now - hold.leasedAt < Math.min(hold.leaseMs / 3, LONGEST_RENEWAL_MS) || this.renewing.has(hold)) continue;
      this.renewing.add(hold);
      void this.renew(hold)
        .then((kept) => (kept ? (hold.leasedAt = now) : this.drop(hold)))
        .catch(ignore)
        .finally(() => this.renewing.delete(hold));
    }
  }
}
