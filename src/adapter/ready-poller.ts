import { Subject } from 'rxjs';
import type { Notice } from './job-adapter.js';

const FASTEST_MS = 2;
const IDLE_MS = 200;
// A slow poll, as of many queues or a far server, is followed by a longer rest.
const REST_PER_POLL_MS = 4;
const LONGEST_REST_MS = 1_000;

/**
 * Notices for a broker that cannot tell of a job without handing it over. Jobs come in bursts, so it polls fast just
 * after a worker has run dry, and slows down while nothing comes.
 */
export class ReadyPoller {
  private notices = new Subject<Notice>();
  private timer?: NodeJS.Timeout;
  private polling = false;
  private lastJobAt = -Infinity;
  private starved = false;

  /** `poll` gives the queues that are worth an exchange. */
  constructor(private readonly poll: () => Promise<string[]>) {}

  get isHeard(): boolean {
    return this.notices.observed;
  }

  subscribe(listener: (notice: Notice) => void): () => void {
    const subscription = this.notices.subscribe(listener);
    this.schedule(0);
    return () => {
      subscription.unsubscribe();
      if (!this.isHeard) this.stop();
    };
  }

  notify(queues: readonly string[]): void {
    if (queues.length > 0) this.notices.next({ type: 'ready', queues });
  }

  /** Tells how many jobs an exchange claimed, and whether the worker had room for more. */
  claimed(count: number, starved: boolean): void {
    if (count > 0) this.lastJobAt = performance.now();
    const ranDry = starved && !this.starved;
    this.starved = starved;
    if (starved && (ranDry || count > 0)) this.schedule(FASTEST_MS);
  }

  stop(): void {
    this.notices = new Subject();
    clearTimeout(this.timer);
  }

  private schedule(delayMs: number): void {
    if (this.polling || !this.isHeard) return;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => void this.run(), delayMs);
  }

  private async run(): Promise<void> {
    this.polling = true;
    const startedAt = performance.now();
    // Notices are hints: the calls that matter report an outage.
    const queues = await this.poll().catch(() => []);
    this.polling = false;
    const now = performance.now();
    const pace = this.starved ? Math.min((now - this.lastJobAt) / 8, IDLE_MS) : IDLE_MS;
    this.schedule(Math.max(FASTEST_MS, pace, Math.min((now - startedAt) * REST_PER_POLL_MS, LONGEST_REST_MS)));
    this.notify(queues);
  }
}
