import { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type pg from 'pg';
import { callTimeoutMs } from '../contract/constants.js';
import { DeadlineError, withDeadline } from '../deadline.js';
import { ignore } from '../ignore.js';
import { sqlState, translate } from './failures.js';
import type { Settings } from './postgres.options.js';

/** Each has connections of its own, so that enqueues cannot starve exchanges, nor exchanges heartbeats. */
export type Lane = 'general' | 'exchange' | 'heartbeat';

const EXCHANGE_CONNECTIONS = 4;
const CLOSE_MS = 300;
// A new connection has to compile the routines again, which takes far longer than a call.
const IDLE_MS = 300_000;
const DEADLOCK = '40P01';

/** The connections of one open adapter. Every call has a deadline, past which its connection is destroyed. */
export class Connections {
  private readonly pools: Record<Lane, pg.Pool>;
  private readonly base: pg.PoolConfig;
  private readonly sockets = new Set<Duplex>();
  private readonly idle = new Set<pg.PoolClient>();
  private readonly aborts = new Set<() => void>();
  private closed = false;

  constructor(
    private readonly driver: typeof pg,
    private readonly settings: Settings,
    private readonly location: string,
  ) {
    const shared = settings.pool as pg.Pool | undefined;
    // A pool hides its password from a spread.
    this.base = shared ? { ...shared.options, password: shared.options.password } : { connectionString: settings.url };
    this.pools = {
      general: shared ?? this.createPool(settings.poolSize),
      exchange: shared ?? this.createPool(EXCHANGE_CONNECTIONS),
      heartbeat: this.createPool(1),
    };
  }

  /** An unconnected client outside the pools, to the direct URL if there is one. */
  createSession(): pg.Client {
    const { directUrl } = this.settings;
    const config = this.configure(directUrl ? { connectionString: directUrl, ssl: this.base.ssl } : this.base);
    return new this.driver.Client(config).on('error', ignore);
  }

  async query<Row>(lane: Lane, sql: string, values?: unknown[], timeoutMs?: number): Promise<Row[]> {
    return (await this.use(lane, (client) => client.query(sql, values), timeoutMs)).rows as Row[];
  }

  /** Lends a connection to `work`, which must be safe to run again after a deadlock has rolled it back. */
  async use<T>(lane: Lane, work: (client: pg.PoolClient) => Promise<T>, timeoutMs = callTimeoutMs()): Promise<T> {
    const deadline = performance.now() + timeoutMs;
    for (;;) {
      try {
        return await this.attempt(this.pools[lane], work, deadline - performance.now());
      } catch (error) {
        if (sqlState(error) === DEADLOCK) continue;
        // The idle connections went the same way, and each would cost another call its whole deadline.
        if (error instanceof DeadlineError) for (const client of this.idle) client.connection.stream.destroy();
        throw translate(error, this.location);
      }
    }
  }

  async close(): Promise<void> {
    this.closed = true;
    for (const abort of this.aborts) abort();
    const own = Object.values(this.pools).filter((pool) => pool !== this.settings.pool);
    const gone = [...this.sockets].map((socket) => new Promise((resolve) => socket.once('close', resolve)));
    await withDeadline(Promise.all([...own.map((pool) => pool.end()), ...gone]), CLOSE_MS).catch(ignore);
    for (const socket of this.sockets) socket.destroy();
  }

  private async attempt<T>(pool: pg.Pool, work: (client: pg.PoolClient) => Promise<T>, timeoutMs: number): Promise<T> {
    if (this.closed) throw new Error('the adapter is closed');
    let client: pg.PoolClient | undefined;
    let over = false;
    let failed = true;
    let abort = ignore;
    const answer = new Promise<T>((resolve, reject) => {
      abort = (): void => reject(new Error('the adapter was closed'));
      pool.connect((error, lent) => {
        if (!lent || error) return reject(error);
        if (over) return lent.release();
        client = lent.on('error', ignore);
        work(client).then(resolve, reject);
      });
    });
    this.aborts.add(abort);
    try {
      const result = await withDeadline(answer, timeoutMs);
      failed = false;
      return result;
    } finally {
      over = true;
      this.aborts.delete(abort);
      client?.off('error', ignore).release(failed);
    }
  }

  private createPool(max: number): pg.Pool {
    return new this.driver.Pool({ ...this.configure(this.base), max, min: 0, idleTimeoutMillis: IDLE_MS })
      .on('error', ignore)
      .on('acquire', (client) => this.idle.delete(client))
      .on('release', (error, client) => error || this.idle.add(client))
      .on('remove', (client) => this.idle.delete(client));
  }

  private configure(config: pg.PoolConfig): pg.PoolConfig {
    return {
      fallback_application_name: 'nestjs-retriable',
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
      ...config,
      connectionTimeoutMillis: callTimeoutMs(),
      // Holding the sockets is the only way to end a connection attempt that gets no answer.
      stream: (...args) => {
        const socket = config.stream?.(...args) ?? new Socket();
        this.sockets.add(socket);
        return socket.once('close', () => this.sockets.delete(socket));
      },
    };
  }
}
