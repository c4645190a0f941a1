import type { Capability } from './capability.js';
import { MAX_BATCH } from './contract/constants.js';
import type { ExchangeReply, ExchangeRequest, Heartbeat, HeartbeatReply } from './contract/working.js';
import type { InsertOptions, InsertResult, NewJob } from './contract/inserting.js';
import type { Change, Inspection, Page, QueueSettings, Selection, StoredJob, Tally } from './contract/managing.js';

/** What an adapter is told when it is opened. */
export interface AdapterContext {
  /** Keeps apps that share a server apart: 1 to 48 letters, digits, `_` and `-`. */
  namespace: string;
  /** The jobs that this process defines, for brokers that must know where to listen. */
  definitions: readonly { name: string; aliases: readonly string[]; queue: string }[];
  /** `false` for a tool that only visits: a store that does not exist yet is then an error. */
  create: boolean;
  logger: { log(message: string): void; warn(message: string): void };
}

/** A hint that something changed. It may be lost or repeated. */
export type Notice =
  /** Jobs may be ready, or due sooner than was known: in these queues, or in any. */
  | { type: 'ready'; queues?: readonly string[] }
  /** A running job was cancelled, or a queue's settings changed. */
  | { type: 'revoked' };

/**
 * Where jobs are kept. It is also the injection token to override in tests.
 *
 * The worker decides and the store records, so an adapter holds no retry policy. These rules cover every method:
 * - Times are whole milliseconds since the epoch, on the store's clock.
 * - Text that comes in is well-formed and has no control characters, so any of those can serve as a separator.
 *   `payload`, `meta`, `history`, `steps`, `progress` and `result` are opaque, and come back unchanged.
 * - While the server is away or stalled, a call rejects with `StoreUnavailableError` within `callTimeoutMs`, and is
 *   not sent later. The adapter reconnects by itself, trying at least twice a second.
 * - A request that needs an undeclared capability rejects with `UnsupportedAdapterError`. Nothing is ignored.
 */
export abstract class JobAdapter {
  /** A short name for messages, such as `'postgres'`. */
  abstract readonly name: string;
  /** Where jobs are stored, for the boot log. It holds no credentials. */
  abstract readonly location: string;
  abstract readonly capabilities: ReadonlySet<Capability>;
  /** How many exchanges one worker may have in flight. */
  readonly maxExchanges: number = 1;
  /** How many enqueues of one turn share an insert. Fewer let a store work on some while the app prepares the next. */
  readonly maxCoalesced: number = MAX_BATCH;
  /** For the testing kit: no worker loop starts, and jobs run only when asked. @internal */
  readonly manual: boolean = false;
  /** For the testing kit: the store's clock, where it does not follow real time. @internal */
  virtualNow?(): number;
  /** For the testing kit: takes the parts of the app that run jobs. @internal */
  attach?(runner: object, recurring: object): void;

  /** Connects, checks the server and migrates. Many processes may do so at once. It may follow `close`. */
  abstract open(context: AdapterContext): Promise<void>;

  /** Frees all that `open` took, within 500 ms even while the server is away. The app's own pool stays open. */
  abstract close(): Promise<void>;

  /** Stores jobs durably, and answers for each in order. With `atomic`: all or none. */
  abstract insert(jobs: readonly NewJob[], options: InsertOptions): Promise<InsertResult[]>;

  /** Records outcomes, then claims jobs. */
  abstract exchange(request: ExchangeRequest): Promise<ExchangeReply>;

  /** Registers a worker and shows that it lives, and does one small batch of upkeep. */
  abstract heartbeat(beat: Heartbeat): Promise<HeartbeatReply>;

  /** Reads the jobs that exist under these ids, in any order. At most 1,000 are asked for. */
  abstract get(ids: readonly string[]): Promise<StoredJob[]>;

  /**
   * Reads up to `limit` (at most 1,000) matching jobs. Finished jobs come latest first, others in any stable order.
   * Changing the jobs of one page does not make the next skip any. To bound its work an adapter may return a short or
   * empty page: only a missing cursor means the end.
   */
  abstract query(selection: Selection, limit: number, cursor?: string): Promise<Page>;

  /** Counts matching jobs by queue and name, and dead ones also by group. A split with no jobs has no row. */
  abstract tally(selection: Selection): Promise<Tally[]>;

  /** Applies up to 1,000 changes, keeping gates and unique keys right, and returns the ids of the jobs it changed. */
  abstract update(changes: readonly Change[]): Promise<string[]>;

  /** Sets a queue's gate. A missing key stays as it is, and `null` lifts that limit. */
  abstract configure(queue: string, settings: { [K in keyof QueueSettings]?: QueueSettings[K] | null }): Promise<void>;

  /** Describes the fleet, its gates and its recent work. What the adapter cannot know is left empty. */
  abstract inspect(): Promise<Inspection>;

  /**
   * Calls `listener` after changes by any process, this one included, until the returned function is called. Where
   * the store cannot push, the adapter polls cheaply.
   */
  abstract subscribe(listener: (notice: Notice) => void): Promise<() => void>;
}
