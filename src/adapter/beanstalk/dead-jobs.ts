import { randomUUID } from 'node:crypto';
import { StoreUnavailableError } from '../../job/errors.js';
import type { Change, Page, Selection, StoredJob } from '../contract/managing.js';
import { foreignFailure } from '../foreign-failure.js';
import { matches } from '../selection.js';
import { census } from './census.js';
import type { Connection } from './connection.js';
import type { Fleet } from './fleet.js';
import type { Entry, Format } from './format.js';
import { exclusively, walkBuried } from './graveyard.js';
import { freshPut, sendPuts, wasPut } from './producer.js';
import { parseStats } from './protocol.js';
import type { Server } from './server.js';

const LISTING_MS = 60_000;

/** A request to bring one dead job back. */
export type Replay = Extract<Change, { type: 'replay' }>;

/** Where a dead job lies, and enough of it to filter and count by. */
interface Grave {
  server: Server;
  brokerId: string;
  job: StoredJob;
}

type Position = [finishedAt: number, id: string];

function toDeadJob({ death, flaw, newer: _newer, ttr: _ttr, ...job }: Entry): StoredJob {
  const dead = { ...job, state: 'dead' as const, finishedAt: death?.at };
  if (!flaw) return { ...dead, group: death?.group, lastError: death?.lastError };
  const error = { name: 'PayloadError', message: `The job cannot be read: ${flaw}`, reason: 'it can never run' };
  return { ...dead, ...foreignFailure({ ...error, attempt: 0, at: job.enqueuedAt }) };
}

function positionOf({ job }: Grave): Position {
  return [job.finishedAt ?? 0, job.id];
}

function latestFirst([aAt, aId]: Position, [bAt, bId]: Position): number {
  return bAt - aAt || Number(bId > aId) - Number(bId < aId);
}

/** Finds and replays buried jobs. */
export class DeadJobs {
  /** The last walk, so that the pages of one query and their replay need no other. Each job is read afresh. */
  private listing?: { token: string; graves: Grave[]; byId: Map<string, Grave>; timer: NodeJS.Timeout };

  constructor(
    private readonly fleet: Fleet,
    private readonly format: Format,
  ) {}

  /** The matching jobs, without their payloads and errors. */
  async outline(selection: Selection): Promise<StoredJob[]> {
    return (await this.walk(selection)).map(({ job }) => job);
  }

  async query(selection: Selection, limit: number, cursor?: string): Promise<Page> {
    const [token, ...after] = cursor ? (JSON.parse(cursor) as [string, ...Position]) : [];
    const listing = token && this.listing?.token === token ? this.listing : this.remember(await this.walk(selection));
    listing.timer.refresh();
    const { graves } = listing;
    const start = cursor ? graves.findIndex((grave) => latestFirst(positionOf(grave), after as Position) > 0) : 0;
    const page = start < 0 ? [] : graves.slice(start, start + limit);
    const jobs = await this.readAll(page);
    if (start < 0 || start + limit >= graves.length) return { jobs };
    return { jobs, cursor: JSON.stringify([listing.token, ...positionOf(page.at(-1)!)]) };
  }

  /** The buried jobs among these ids. */
  async get(ids: readonly string[]): Promise<StoredJob[]> {
    return this.readAll(await this.locate(ids));
  }

  /** Puts a pristine copy of each job and then deletes it: a kick would keep its attempts. Returns those replayed. */
  async replay(changes: readonly Replay[]): Promise<{ id: string; queue: string }[]> {
    const changeOf = new Map(changes.map((change) => [change.id, change]));
    const graves = await this.locate([...changeOf.keys()]);
    const replayed: { id: string; queue: string }[] = [];
    for (const server of new Set(graves.map((grave) => grave.server))) {
      await exclusively(server, async (connection) => {
        const own = graves.filter((grave) => grave.server === server);
        const plans = (await this.read(connection, own)).flatMap((entry, at) => {
          const change = entry && changeOf.get(entry.id);
          // A body that is no job would only be buried again.
          if (!change || (entry.flaw && (!entry.name || change.payload === undefined))) return [];
          const { delayMs, queue = entry.queue, payload = entry.payload } = change;
          const job = { ...entry, runAt: undefined, delayMs, queue, payload };
          const put = freshPut(this.format, job, entry.ttr, connection.maxBodyBytes, entry.enqueuedAt);
          return [{ ...put, id: entry.id, queue, brokerId: own[at].brokerId }];
        });
        const replies = await sendPuts(connection, plans);
        const stored = plans.filter((_, at) => wasPut(replies[at]));
        await connection.send(stored.map(({ brokerId }) => `delete ${brokerId}`));
        const refusal = replies.find((reply) => !wasPut(reply))?.status;
        if (refusal) throw new StoreUnavailableError(`beanstalkd at ${server.address.label} answered ${refusal}.`);
        replayed.push(...stored);
      });
    }
    for (const { id } of replayed) this.listing?.byId.delete(id);
    return replayed;
  }

  forget(): void {
    clearTimeout(this.listing?.timer);
    this.listing = undefined;
  }

  private remember(graves: Grave[]): NonNullable<DeadJobs['listing']> {
    this.forget();
    const byId = new Map(graves.map((grave) => [grave.job.id, grave]));
    const timer = setTimeout(() => this.forget(), LISTING_MS).unref();
    return (this.listing = { token: randomUUID(), graves, byId, timer });
  }

  private async locate(ids: readonly string[]): Promise<Grave[]> {
    const listed = this.listing && ids.every((id) => this.listing!.byId.has(id));
    const { byId } = listed ? this.listing! : this.remember(await this.walk({ state: 'dead' }));
    return ids.flatMap((id) => byId.get(id) ?? []);
  }

  private async walk(selection: Selection): Promise<Grave[]> {
    const tubes = await census(this.fleet, (tube) => {
      const place = this.format.placeOf(tube);
      const named = !place?.name || (selection.names?.includes(place.name) ?? true);
      return place && named && (selection.queues?.includes(place.queue) ?? true);
    });
    const graves: Grave[] = [];
    for (const { server, stats: tube } of tubes.filter(({ stats }) => stats['current-jobs-buried'] !== '0')) {
      await exclusively(server, (connection) =>
        walkBuried(connection, tube.name, (body, stats) => {
          const job = toDeadJob(this.format.read(body, stats, server.address.label));
          if (!matches(job, selection)) return;
          const outline = { ...job, payload: '', meta: undefined, history: undefined, lastError: undefined };
          graves.push({ server, brokerId: stats.id, job: outline });
        }),
      );
    }
    return graves.sort((a, b) => latestFirst(positionOf(a), positionOf(b)));
  }

  private async readAll(graves: Grave[]): Promise<StoredJob[]> {
    const entries = new Map<Grave, Entry | undefined>();
    for (const server of new Set(graves.map((grave) => grave.server))) {
      const own = graves.filter((grave) => grave.server === server);
      const read = await exclusively(server, (connection) => this.read(connection, own));
      own.forEach((grave, at) => entries.set(grave, read[at]));
    }
    return graves.flatMap((grave) => entries.get(grave) ?? []).map(toDeadJob);
  }

  /** Gives nothing for a job that is no longer buried. A restarted server may have given its number to another. */
  private async read(connection: Connection, graves: Grave[]): Promise<(Entry | undefined)[]> {
    const replies = await connection.send(
      graves.flatMap(({ brokerId }) => [`peek ${brokerId}`, `stats-job ${brokerId}`]),
    );
    return graves.map(({ job }, at) => {
      const [{ body }, stats] = [replies[2 * at], parseStats(replies[2 * at + 1])];
      if (!body || stats?.state !== 'buried' || !this.format.placeOf(stats.tube)) return undefined;
      const entry = this.format.read(body, stats, connection.address.label);
      return entry.id === job.id ? entry : undefined;
    });
  }
}
