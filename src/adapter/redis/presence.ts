import { ignore } from '../ignore.js';
import { unlessFull } from '../redis-connection/diagnosis.js';
import type { Dialer } from '../redis-connection/dialer.js';
import { Link } from '../redis-connection/link.js';

/**
 * Shows that this process's workers live, by a subscription for each. Nothing is ever published to them and they have
 * a connection of their own, so no output buffer can overflow and end it while the event loop is blocked.
 */
export class Presence {
  private readonly channels = new Set<string>();
  private readonly link: Link;
  private missed = false;

  constructor(
    dialer: Dialer,
    private readonly prefix: string,
  ) {
    this.link = new Link(async (signal) => {
      const dialled = await dialer.dial(signal);
      if (this.channels.size > 0) await dialled.client.subscribe(...this.channels);
      return dialled;
    });
  }

  has(worker: string): boolean {
    return this.channels.has(this.channelOf(worker));
  }

  async enter(worker: string): Promise<void> {
    this.channels.add(this.channelOf(worker));
    await this.link.use((client) => client.subscribe(this.channelOf(worker))).catch(unlessFull);
  }

  leave(worker: string): void {
    if (!this.channels.delete(this.channelOf(worker))) return;
    this.link.use((client) => client.unsubscribe(this.channelOf(worker))).catch(ignore);
  }

  /** Whether there is reason to think that the server cannot see the subscriptions. */
  get inDoubt(): boolean {
    return this.missed || !this.link.current;
  }

  /** Returns what to call with whether the server sees us. It may not, after a failover or a silent cut. */
  watch(): (seen: boolean) => void {
    const { current } = this.link;
    return (seen) => {
      this.missed = !seen;
      if (!seen && current) this.link.replace(current);
    };
  }

  close(): void {
    this.link.close();
  }

  private channelOf(worker: string): string {
    return `${this.prefix}presence:${worker}`;
  }
}
