import { Subject } from 'rxjs';
import { ignore } from '../ignore.js';
import type { Notice } from '../job-adapter.js';
import { unlessFull } from '../redis-connection/diagnosis.js';
import type { Dialer } from '../redis-connection/dialer.js';
import { Link } from '../redis-connection/link.js';
import { SEP } from './record.js';

/** How often the connection for notices is tested. Nothing else would show that it has gone silent. */
const PING_MS = 5_000;

/** Passes on what scripts publish. */
export class Notices {
  private readonly notices = new Subject<Notice>();
  private readonly link: Link;
  private pings?: NodeJS.Timeout;

  constructor(dialer: Dialer, prefix: string) {
    this.link = new Link(async (signal) => {
      const dialled = await dialer.dial(signal);
      dialled.client.on('message', (_channel: string, message: string) => {
        const [type, ...queues] = message.split(SEP);
        this.notices.next(type === 'ready' ? { type, queues } : { type: 'revoked' });
      });
      await dialled.client.subscribe(`${prefix}notices`);
      // Anything may have been missed while there was no connection.
      this.notices.next({ type: 'ready' });
      return dialled;
    });
  }

  async subscribe(listener: (notice: Notice) => void): Promise<() => void> {
    await this.ping().catch(unlessFull);
    const subscription = this.notices.subscribe(listener);
    this.pings ??= setInterval(() => void this.ping().catch(ignore), PING_MS).unref();
    return () => subscription.unsubscribe();
  }

  close(): void {
    clearInterval(this.pings);
    this.notices.complete();
    this.link.close();
  }

  private ping(): Promise<unknown> {
    return this.link.use((client) => client.ping());
  }
}
