import type pg from 'pg';
import { callTimeoutMs } from '../contract/constants.js';
import { withDeadline } from '../deadline.js';
import { ignore } from '../ignore.js';
import type { Notice } from '../job-adapter.js';
import type { Connections } from './connections.js';
import { translate } from './failures.js';

const RECONNECT_MS = 250;
const PING_MS = 2_000;

/** How notices reach this process, and how its workers show that they are alive. */
export interface Link {
  /** Resolves once changes are being watched for. After that it mends itself. */
  start(): Promise<void>;
  /** Takes or gives up a worker's presence. True if the server can now see it. */
  show(worker: string, present: boolean): Promise<boolean>;
  close(): void;
}

/** One direct connection, which listens and holds the presence locks. */
export class Session implements Link {
  private client?: pg.Client;
  private connecting?: Promise<pg.Client>;
  /** A connection that stopped answering. The server may be merely slow, so its locks are kept until it is replaced. */
  private doubtful?: pg.Client;
  private readonly workers = new Set<string>();
  private timer?: NodeJS.Timeout;
  private everConnected = false;
  private closed = false;
  private turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly connections: Connections,
    private readonly schema: string,
    private readonly location: string,
    private readonly emit: (notice: Notice, priority?: number) => void,
  ) {}

  async start(): Promise<void> {
    await this.use(async () => {});
  }

  async show(worker: string, present: boolean): Promise<boolean> {
    if (!present) {
      if (this.workers.delete(worker) && this.client)
        void this.use((client) => this.lock(client, worker, false)).catch(ignore);
      return false;
    }
    if (!this.workers.has(worker)) {
      // A heartbeat goes out without presence rather than late: the worker then has the longer time limit.
      const taken = this.use(async (client) => {
        if (!this.workers.has(worker)) await this.lock(client, worker, true);
        this.workers.add(worker);
      });
      await withDeadline(taken, callTimeoutMs() / 3).catch(ignore);
    }
    return this.workers.has(worker) && this.client !== undefined;
  }

  close(): void {
    this.closed = true;
    clearTimeout(this.timer);
    void this.client?.end().catch(ignore);
  }

  /** Runs `work` on the connection, after the work before it: the driver frowns on overlapping queries. */
  private async use(work: (client: pg.Client) => Promise<unknown>): Promise<void> {
    const client = this.client ?? (await (this.connecting ??= this.connect()));
    try {
      this.turn = this.turn.catch(ignore).then(() => work(client));
      await withDeadline(this.turn, callTimeoutMs());
    } catch (error) {
      if (this.client === client) this.doubtful = client;
      this.lose(client);
      throw translate(error, this.location);
    }
  }

  private async connect(): Promise<pg.Client> {
    const client = this.connections.createSession();
    try {
      await withDeadline(this.prepare(client), callTimeoutMs());
    } catch (error) {
      client.connection.stream.destroy();
      this.checkIn(RECONNECT_MS);
      throw translate(error, this.location);
    } finally {
      this.connecting = undefined;
    }
    this.doubtful?.connection.stream.destroy();
    this.doubtful = undefined;
    this.turn = Promise.resolve();
    this.client = client.on('end', () => this.lose(client));
    this.checkIn(PING_MS);
    if (this.everConnected) {
      // Notices were missed.
      this.emit({ type: 'ready' });
      this.emit({ type: 'revoked' });
    }
    this.everConnected = true;
    return client;
  }

  private async prepare(client: pg.Client): Promise<void> {
    await client.connect();
    client.on('notification', ({ payload = '' }) => {
      if (!payload.startsWith('ready:')) return this.emit({ type: 'revoked' });
      const [queue, priority] = payload.slice('ready:'.length).split('\x1f');
      this.emit({ type: 'ready', queues: [queue] }, priority === undefined ? undefined : Number(priority));
    });
    // A worker whose event loop is blocked cannot ping, and must not lose its presence to a server's idle timeout.
    await client.query(
      `select set_config(name, '0', false) from pg_settings where name = 'idle_session_timeout'; listen ${this.schema}`,
    );
    for (const worker of this.workers) await this.lock(client, worker, true);
  }

  private lock(client: pg.Client, worker: string, present: boolean): Promise<unknown> {
    return client.query(`select ${this.schema}.show_presence($1, $2)`, [worker, present]);
  }

  private lose(client: pg.Client): void {
    if (this.client !== client) return;
    this.client = undefined;
    this.checkIn(0);
  }

  /** Schedules the next ping, which also reconnects. */
  private checkIn(delayMs: number): void {
    clearTimeout(this.timer);
    if (this.closed) return;
    const ping = (): Promise<void> => this.use((client) => client.query('select'));
    this.timer = setTimeout(() => void ping().then(() => this.client && this.checkIn(PING_MS), ignore), delayMs);
  }
}
