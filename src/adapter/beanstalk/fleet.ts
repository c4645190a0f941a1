import { StoreUnavailableError } from '../../job/errors.js';
import type { Address } from './connection.js';
import { Server, type ServerSettings } from './server.js';

// Long enough to connect to a server that has just come back, and short enough to leave the call its own time.
const REVIVAL_MS = 400;

/** Runs `work` on each item at once. A server that fails is left out, unless all of them do. */
export async function whereAvailable<Item, Result>(
  items: readonly Item[],
  work: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results = await Promise.allSettled(items.map(async (item) => work(item)));
  const errors = results.flatMap((result) => (result.status === 'rejected' ? [result.reason as Error] : []));
  const fault = errors.find((error) => !(error instanceof StoreUnavailableError));
  if (fault || (errors.length > 0 && errors.length === items.length)) throw fault ?? errors[0];
  return results.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
}

/** Independent servers that share the work: a job lives on one of them, and a worker serves them all. */
export class Fleet {
  readonly servers: readonly Server[];

  constructor(addresses: readonly Address[], settings: ServerSettings) {
    this.servers = addresses.map((address) => new Server(address, settings));
  }

  async open(): Promise<void> {
    await Promise.all(this.servers.map((server) => server.grow()));
    if (!this.servers.some((server) => server.isUp)) throw this.outage();
  }

  close(): void {
    for (const server of this.servers) server.close();
  }

  /** The servers that are up, of which there is at least one. */
  async up(): Promise<Server[]> {
    if (!this.servers.some((server) => server.isUp)) {
      await new Promise((resolve) => {
        const timer = setTimeout(resolve, REVIVAL_MS);
        void Promise.all(this.servers.map((server) => server.grow())).then(() => resolve(clearTimeout(timer)));
      });
    }
    const up = this.servers.filter((server) => server.isUp);
    if (up.length === 0) throw this.outage();
    return up;
  }

  /** The same, starting from any of them, to spread the load. */
  async shuffled(): Promise<Server[]> {
    const up = await this.up();
    if (up.length === 1) return up;
    const first = Math.floor(Math.random() * up.length);
    return [...up.slice(first), ...up.slice(0, first)];
  }

  private outage(): StoreUnavailableError {
    return new StoreUnavailableError(this.servers.map((server) => server.error?.message).join(' '));
  }
}
