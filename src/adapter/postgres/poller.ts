import { ignore } from '../ignore.js';
import type { Notice } from '../job-adapter.js';
import type { Connections } from './connections.js';
import type { Link } from './session.js';

type Signals = Record<Notice['type'], string | null>;

/** Stands in for a session behind a pooler. It has no presence, and watches two counters that every notice moves. */
export class Poller implements Link {
  private started?: Promise<void>;
  private timer?: NodeJS.Timeout;
  private seen: Signals[] = [];
  private closed = false;

  constructor(
    private readonly connections: Connections,
    private readonly schema: string,
    private readonly intervalMs: number,
    private readonly emit: (notice: Notice) => void,
  ) {}

  start(): Promise<void> {
    return (this.started ??= this.poll());
  }

  show(): Promise<boolean> {
    return Promise.resolve(false);
  }

  close(): void {
    this.closed = true;
    clearTimeout(this.timer);
  }

  private async poll(): Promise<void> {
    const counter = (type: string): string =>
      `(select (last_value + is_called::integer)::text from ${this.schema}.${type}_signal) as ${type}`;
    const rows = await this.connections
      .query<Signals>('exchange', `select ${counter('ready')}, ${counter('revoked')}`)
      .catch(ignore);
    if (this.closed) return;
    this.timer = setTimeout(() => void this.poll(), this.intervalMs);
    if (!rows) return;
    // A counter moves before its transaction commits, so each move is reported twice.
    const earlier = this.seen;
    this.seen = [rows[0], ...earlier.slice(0, 1)];
    for (const type of ['ready', 'revoked'] as const) {
      if (earlier.some((signals) => signals[type] !== rows[0][type])) this.emit({ type });
    }
  }
}
