import { UnsupportedAdapterError } from '../../job/errors.js';
import { BUILT_IN_CAPABILITIES, type Capability } from '../capability.js';
import type { InsertOptions, InsertResult, NewJob } from '../contract/inserting.js';
import type { Change, Inspection, Page, Selection, StoredJob, Tally } from '../contract/managing.js';
import type { ExchangeReply, ExchangeRequest, Heartbeat, HeartbeatReply } from '../contract/working.js';
import { Holds } from '../holds.js';
import { JobAdapter, type AdapterContext, type Notice } from '../job-adapter.js';
import { requireOpen } from '../require-open.js';
import { ReadyPoller } from '../ready-poller.js';
import { requireCapability } from '../require-capability.js';
import { conditionsOf, tallyJobs } from '../selection.js';
import { checkExchange, checkInsert } from '../undeclared.js';
import { toSettings, withEnvironment, type BeanstalkOptions, type BeanstalkSettings } from './beanstalk.options.js';
import { countTubes, type TubeCounts } from './census.js';
import { Claimer } from './claimer.js';
import { DeadJobs, type Replay } from './dead-jobs.js';
import { EasyStalkFormat } from './easystalk.format.js';
import { EnvelopeFormat } from './envelope.format.js';
import { Fleet } from './fleet.js';
import type { Format } from './format.js';
import { insert } from './producer.js';
import { Reception } from './reception.js';
import { touch, type Reservation } from './reservation.js';
import { Settler } from './settler.js';

interface Session {
  fleet: Fleet;
  format: Format;
  settler: Settler;
  claimer: Claimer;
  dead: DeadJobs;
}

/** Keeps jobs in beanstalkd 1.12 or later, on one server or several. */
export class BeanstalkAdapter extends JobAdapter {
  readonly name = 'beanstalk';
  readonly location: string;
  readonly capabilities: ReadonlySet<Capability>;
  override readonly maxExchanges = 2;
  private readonly settings: BeanstalkSettings;
  private readonly holds = new Holds<Reservation>(touch);
  private readonly poller = new ReadyPoller(() => this.queuesWhere(({ due, paused }) => due > 0 && !paused));
  private opened?: Session;

  constructor(options: string | BeanstalkOptions = {}) {
    super();
    this.settings = toSettings(options);
    const bare = this.settings.format === 'easystalk';
    this.location = this.settings.addresses.map(({ label }) => `beanstalk://${label}`).join(', ');
    this.capabilities = new Set(BUILT_IN_CAPABILITIES.beanstalk.filter((one) => !(bare && one === 'history')));
  }

  /**
   * Reads `BEANSTALKD_URLS`, `BEANSTALKD_TUBE_PREFIX`, `BEANSTALKD_POOL_SIZE` (5) and `BEANSTALKD_TIMEOUT_SECONDS`
   * (10). Options that are given win over them.
   */
  static fromEnv(options: BeanstalkOptions = {}): BeanstalkAdapter {
    return new BeanstalkAdapter(withEnvironment(options, process.env));
  }

  async open({ namespace, definitions, logger }: AdapterContext): Promise<void> {
    const { settings, holds } = this;
    const format: Format =
      settings.format === 'easystalk'
        ? new EasyStalkFormat(settings, definitions)
        : new EnvelopeFormat(`${settings.tubePrefix}${namespace}.`);
    for (const definition of definitions) format.tubeOf(definition);
    const fleet = new Fleet(settings.addresses, {
      ...settings,
      logger,
      onEnd: (connection) => holds.dropWhere((hold) => hold.connection === connection),
    });
    this.opened = {
      fleet,
      format,
      settler: new Settler(format, holds, logger),
      claimer: new Claimer(fleet, new Reception(format, holds, logger), { format, holds, audience: this.poller }),
      dead: new DeadJobs(fleet, format),
    };
    await fleet.open().catch(async (error: unknown) => {
      await this.close();
      throw error;
    });
  }

  async close(): Promise<void> {
    this.poller.stop();
    this.holds.clear();
    this.opened?.claimer.keepTo([]);
    this.opened?.dead.forget();
    this.opened?.fleet.close();
    this.opened = undefined;
  }

  async insert(jobs: readonly NewJob[], options: InsertOptions): Promise<InsertResult[]> {
    checkInsert(this, jobs, options);
    const { fleet, format } = this.session;
    const results = await insert(await fleet.shuffled(), format, jobs, this.settings.ttr);
    this.announce(jobs);
    return results;
  }

  async exchange(request: ExchangeRequest): Promise<ExchangeReply> {
    checkExchange(this, request);
    const { settler, claimer } = this.session;
    // The server takes a connection's commands in order, so the claim need not wait for the outcomes' replies.
    const [rejected, { jobs, starved, more }] = await Promise.all([
      request.outcomes.length > 0 ? settler.settle(request.worker, request.outcomes) : [],
      claimer.claim(request),
    ]);
    if (request.wants.length > 0) this.poller.claimed(jobs.length, starved);
    return { now: Date.now(), jobs, rejected, nextDueMs: more ? 0 : undefined };
  }

  async heartbeat({ worker, leaving }: Heartbeat): Promise<HeartbeatReply> {
    this.session.claimer.keepTo(leaving ? [] : Object.keys(worker.queues));
    if (leaving) await this.session.settler.settle(worker.id, this.holds.releasesOf(worker.id));
    const queues = await this.queuesWhere(({ pending }) => pending > 0);
    return { now: Date.now(), held: this.holds.heldBy(worker.id), queues, ticks: {}, more: false };
  }

  /** Serves a replay by id. Of a job that is not buried, it cannot even tell whether it exists. */
  async get(ids: readonly string[]): Promise<StoredJob[]> {
    const jobs = await this.session.dead.get(ids);
    const found = new Set(jobs.map((job) => job.id));
    const missing = ids.find((id) => !found.has(id));
    if (missing !== undefined) requireCapability(this, 'lookup', `The job "${missing}" is not buried. Reading it`);
    return jobs;
  }

  async query(selection: Selection, limit: number, cursor?: string): Promise<Page> {
    if (selection.state !== 'dead') requireCapability(this, 'search', `Listing ${selection.state} jobs`);
    this.checkDeadFilter(selection);
    return this.session.dead.query(selection, limit, cursor);
  }

  async tally(selection: Selection): Promise<Tally[]> {
    const { state, names, queues } = selection;
    if (state === 'completed' || state === 'cancelled') return [];
    const byTube = this.settings.format === 'easystalk' ? ['queues', 'names'] : ['queues'];
    const finer = conditionsOf(selection).filter((condition) => !byTube.includes(condition));
    if (finer.length > 0) {
      if (state !== 'dead') requireCapability(this, 'search', `Counting ${state} jobs by "${finer[0]}"`);
      this.checkDeadFilter(selection);
      return tallyJobs([await this.session.dead.outline(selection)]);
    }
    return (await this.countTubes())
      .filter((row) => row[state] > 0 && (queues?.includes(row.queue) ?? true) && (names?.includes(row.name) ?? true))
      .map(({ queue, name, due, [state]: count }) => ({ queue, name, count, ...(state === 'pending' && { due }) }));
  }

  async update(changes: readonly Change[]): Promise<string[]> {
    const replays = changes.filter((change): change is Replay => change.type === 'replay');
    if (replays.length < changes.length) requireCapability(this, 'manage', 'This change');
    // No other finished jobs are kept.
    const replayed = await this.session.dead.replay(replays.filter(({ from }) => from === 'dead'));
    this.announce(replayed);
    return replayed.map(({ id }) => id);
  }

  async configure(_queue: string, settings: Parameters<JobAdapter['configure']>[1]): Promise<void> {
    requireCapability(this, settings.paused === undefined ? 'limits' : 'pause', 'This change of a queue');
  }

  async inspect(): Promise<Inspection> {
    const paused = await this.queuesWhere((row) => row.paused);
    const queues = paused.map((queue) => ({ queue, paused: true }));
    return { now: Date.now(), workers: [], queues, breakers: [], ticks: {}, throughput: [] };
  }

  async subscribe(listener: (notice: Notice) => void): Promise<() => void> {
    const leave = this.poller.subscribe(listener);
    return () => {
      leave();
      if (!this.poller.isHeard) this.opened?.claimer.keepTo([]);
    };
  }

  private get session(): Session {
    return requireOpen(this.opened, this.location);
  }

  /** Tells this app's worker of jobs that it has stored, unless a lookout is about to. */
  private announce(jobs: readonly { queue: string }[]): void {
    if (!this.poller.isHeard) return;
    const queues = [...new Set(jobs.map(({ queue }) => queue))];
    this.poller.notify(queues.filter((queue) => !this.opened?.claimer.awaits(queue)));
  }

  /** A bare body has no error, no batch and no time of death to filter by. */
  private checkDeadFilter(selection: Selection): void {
    const condition = conditionsOf(selection).find((one) => one !== 'queues' && one !== 'names');
    if (!condition || this.capabilities.has('history')) return;
    throw new UnsupportedAdapterError(
      `With format: 'easystalk', dead jobs can be chosen by id, name and queue, but not by "${condition}".`,
    );
  }

  private async queuesWhere(test: (row: TubeCounts) => boolean): Promise<string[]> {
    return [...new Set((await this.countTubes()).filter(test).map(({ queue }) => queue))];
  }

  private countTubes(): Promise<TubeCounts[]> {
    return countTubes(this.session.fleet, this.session.format);
  }
}
