import { clearInterval, setInterval } from 'node:timers';
import { Subject } from 'rxjs';
import type { Notice } from '../job-adapter.js';
import type { Sql } from './sql.js';

const POLL_MS = 30;

/** What one transaction announces. It is also stored, under a `stamp` by which a poll tells it from the last. */
export interface Announcement {
  stamp: number;
  ready: ReadonlySet<string>;
  revoked: boolean;
}

/** The adapters of this process that have listeners. */
const listening = new Set<Notices>();

/** Carries notices: at once within this process, and by a poll from other connections. */
export class Notices {
  private readonly notices = new Subject<Notice>();
  private timer?: NodeJS.Timeout;
  private dataVersion?: number;
  /** Queue → its latest stamp that was passed on. `''` stands for revocations. */
  private stamps = new Map<string, number>();

  constructor(
    private readonly sql: Sql,
    private readonly file: string | undefined,
    private readonly namespace: string,
  ) {}

  subscribe(listener: (notice: Notice) => void): () => void {
    if (!this.notices.observed) {
      if (this.file) {
        this.poll();
        this.timer = setInterval(() => this.poll(), POLL_MS).unref();
      }
      listening.add(this);
    }
    const subscription = this.notices.subscribe(listener);
    return () => {
      subscription.unsubscribe();
      if (!this.notices.observed) this.stopListening();
    };
  }

  /** Tells this process of a commit. */
  announce({ stamp, ready, revoked }: Announcement): void {
    if (ready.size === 0 && !revoked) return;
    for (const peer of listening) {
      if (!this.sharesStoreWith(peer)) continue;
      for (const queue of ready) peer.stamps.set(queue, stamp);
      if (revoked) peer.stamps.set('', stamp);
      peer.deliver([...ready], revoked);
    }
  }

  close(): void {
    this.stopListening();
    this.notices.complete();
  }

  private stopListening(): void {
    clearInterval(this.timer);
    listening.delete(this);
  }

  private sharesStoreWith(peer: Notices): boolean {
    return peer.namespace === this.namespace && (this.file ? peer.file === this.file : peer.sql.db === this.sql.db);
  }

  private poll(): void {
    let stamps: Map<string, number>;
    try {
      const version = this.sql.value('PRAGMA data_version');
      if (version === this.dataVersion) return;
      stamps = new Map(this.sql.rows<[string, number]>(`SELECT name, value FROM {counters} WHERE kind = 'notice'`));
      this.dataVersion = version;
    } catch {
      // The next poll sees the same change, and a lasting fault is reported by the calls that it fails.
      return;
    }
    const changed = [...stamps.keys()].filter((name) => stamps.get(name) !== this.stamps.get(name));
    this.stamps = stamps;
    this.deliver(changed.filter(Boolean), changed.includes(''));
  }

  private deliver(queues: string[], revoked: boolean): void {
    if (!this.notices.observed) return;
    // Later, so that a listener cannot re-enter the call that made the change.
    void Promise.resolve().then(() => {
      if (queues.length > 0) this.notices.next({ type: 'ready', queues });
      if (revoked) this.notices.next({ type: 'revoked' });
    });
  }
}
