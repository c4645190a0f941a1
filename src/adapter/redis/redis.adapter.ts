import { BUILT_IN_CAPABILITIES, type Capability } from '../capability.js';
import { callTimeoutMs } from '../contract/constants.js';
import type { InsertOptions, InsertResult, NewJob } from '../contract/inserting.js';
import type { Change, Inspection, Page, Selection, StoredJob, Tally } from '../contract/managing.js';
import type { ExchangeReply, ExchangeRequest, Heartbeat, HeartbeatReply } from '../contract/working.js';
import { JobAdapter, type AdapterContext, type Notice } from '../job-adapter.js';
import { loadDriver } from '../load-driver.js';
import { checkServer, explain } from '../redis-connection/diagnosis.js';
import { Dialer } from '../redis-connection/dialer.js';
import { Link } from '../redis-connection/link.js';
import { toTarget, type RedisAdapterOptions, type Target } from '../redis-connection/options.js';
import { requireCapability } from '../require-capability.js';
import { requireOpen } from '../require-open.js';
import { checkFormat } from './boot-checks.js';
import { exchange } from './exchange.js';
import { insert } from './insert.js';
import { inspect, toTicks } from './inspect.js';
import { Keyspace } from './keyspace.js';
import { Notices } from './notices.js';
import { Presence } from './presence.js';
import { get, query } from './query.js';
import { pairsOf, sizeField, splitList } from './record.js';
import { tally } from './tally.js';

type BeatReply = [
  now: number,
  more: number,
  present: number,
  ids: string,
  claims: string,
  queues: string[],
  ticks: string[],
];

/** Keeps jobs in Redis 6.2 or later: one server, a primary that Sentinel watches, or a cluster. Needs `ioredis`. */
export class RedisAdapter extends JobAdapter {
  readonly name = 'redis';
  readonly location: string;
  readonly capabilities: ReadonlySet<Capability> = new Set(BUILT_IN_CAPABILITIES.redis);
  override readonly maxExchanges = 2;
  override readonly maxCoalesced = 50;
  // Both hold the password, and `#` keeps them out of a logged adapter.
  readonly #target: Target;
  #opened?: { link: Link; keyspace: Keyspace; presence: Presence; notices: Notices };

  constructor(options: string | RedisAdapterOptions) {
    super();
    this.#target = toTarget(options);
    this.location = this.#target.location;
  }

  async open(context: AdapterContext): Promise<void> {
    const driver = await loadDriver('ioredis', () => import('ioredis'));
    await this.close();
    // The braces put all of a namespace's keys in one slot of a cluster.
    const prefix = `${String(this.#target.redis.keyPrefix ?? '')}retriable:{${context.namespace}}:`;
    const dialer = new Dialer(driver, this.#target, prefix);
    const link = new Link((signal) => dialer.dial(signal));
    const keyspace = new Keyspace(link, prefix, this.location);
    this.#opened = { link, keyspace, presence: new Presence(dialer, prefix), notices: new Notices(dialer, prefix) };
    try {
      checkServer(await keyspace.send(async () => link.current!.info), this.location, context);
      await checkFormat(keyspace, this.location, context);
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  async close(): Promise<void> {
    this.#opened?.link.close();
    this.#opened?.presence.close();
    this.#opened?.notices.close();
    this.#opened = undefined;
  }

  async insert(jobs: readonly NewJob[], options: InsertOptions): Promise<InsertResult[]> {
    if (options.transaction !== undefined) requireCapability(this, 'transaction', 'The "transaction" option');
    return insert(this.opened().keyspace, jobs, options);
  }

  async exchange(request: ExchangeRequest): Promise<ExchangeReply> {
    return exchange(this.opened().keyspace, request);
  }

  async heartbeat({ worker, judge, leaving, retention, runs }: Heartbeat): Promise<HeartbeatReply> {
    const { keyspace, presence } = this.opened();
    const startedAt = performance.now();
    if (!leaving && !presence.has(worker.id)) await this.explained(presence.enter(worker.id));
    const report = presence.watch();
    const beat = { worker: worker.id, judge, leaving, retention, runs, inDoubt: presence.inDoubt };
    const [now, more, present, ids, joinedClaims, queues, ticks] = await keyspace.run<BeatReply>(
      'heartbeat',
      [JSON.stringify(beat), JSON.stringify(worker)],
      Math.max(500, Math.round(callTimeoutMs() - (performance.now() - startedAt))),
    );
    if (leaving) presence.leave(worker.id);
    else report(present === 1);
    const claims = splitList(joinedClaims);
    const held = splitList(ids).map((id, index) => ({ id, claim: Number(claims[index]) }));
    return { now, held, queues, ticks: toTicks(pairsOf(ticks)), more: more === 1 };
  }

  async get(ids: readonly string[]): Promise<StoredJob[]> {
    return get(this.opened().keyspace, ids);
  }

  async query(selection: Selection, limit: number, cursor?: string): Promise<Page> {
    return query(await this.listed(selection), selection, limit, cursor);
  }

  async tally(selection: Selection): Promise<Tally[]> {
    return tally(await this.listed(selection), selection);
  }

  async update(changes: readonly Change[]): Promise<string[]> {
    const args = [''];
    args[0] = JSON.stringify(
      changes.map((change) =>
        change.type === 'replay' && change.payload !== undefined
          ? { ...change, payload: args.push(change.payload), size: sizeField(change.payload) }
          : change,
      ),
    );
    let changed: string[] | null;
    do changed = await this.opened().keyspace.run<string[] | null>('update', args);
    while (!changed);
    return changed;
  }

  async configure(queue: string, settings: Parameters<JobAdapter['configure']>[1]): Promise<void> {
    await this.opened().keyspace.run('configure', [queue, JSON.stringify(settings)]);
  }

  async inspect(): Promise<Inspection> {
    return inspect(this.opened().keyspace);
  }

  async subscribe(listener: (notice: Notice) => void): Promise<() => void> {
    return this.explained(this.opened().notices.subscribe(listener));
  }

  private opened(): { keyspace: Keyspace; presence: Presence; notices: Notices } {
    return requireOpen(this.#opened, this.location);
  }

  /** The keyspace, once its indexes hold every job of the selection (lua/shared/journal.lua). */
  private async listed({ state }: Selection): Promise<Keyspace> {
    const { keyspace } = this.opened();
    let behind = state === 'completed';
    while (behind) behind = (await keyspace.run('list-completed', [])) !== null;
    return keyspace;
  }

  private explained<T>(call: Promise<T>): Promise<T> {
    return call.catch((error: unknown) => Promise.reject(explain(error, this.location)));
  }
}
