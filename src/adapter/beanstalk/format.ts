import { isUtf8 } from 'node:buffer';
import type { JobBase, NewJob } from '../contract/inserting.js';
import type { Outcome, StartedJob } from '../contract/working.js';
import { parseJson } from '../parse-json.js';
import type { Stats } from './protocol.js';

/** A job as a body and its statistics describe it. */
export interface Entry extends StartedJob {
  runAt: number;
  /** Its time to run, in seconds. */
  ttr: number;
  batch?: string;
  /** Set in a body that was written to be buried. */
  death?: { at: number; group: string; lastError: string };
  /** Why the body is no job. */
  flaw?: string;
  /** The body is from a later release, whose workers will know what to do with it. */
  newer?: boolean;
}

/** What a tube holds. `name` is `''` where it holds jobs of any name. */
export interface Place {
  queue: string;
  name: string;
}

/** How to store an outcome: commands for the reserved job, or a successor that is put before the job is deleted. */
export type Move =
  { commands: string[] } | { successor: Entry; delayMs: number; afterPut?: (brokerId: string) => string[] };

/** The outcomes whose commands differ between the formats. */
export type Setback = Extract<Outcome, { type: 'retry' | 'dead' | 'release' }>;

/** How jobs map to tubes and bodies. */
export interface Format {
  /** Whether handing a job back is cheap enough to claim it before a slot is free. */
  readonly claimsAhead: boolean;
  /** The bytes of a body to leave free at enqueue, for what failures add. */
  readonly headroom: number;
  tubeOf(job: Pick<JobBase, 'name' | 'queue'>): string;
  tubesOf(queue: string): readonly string[];
  /** Nothing for a tube that is not this app's. */
  placeOf(tube: string): Place | undefined;
  /** The id of a job that has just been put. */
  idOf(job: JobBase, brokerId: string, server: string): string;
  /** Whether a new job is sure to be written within `maxBytes`, where that can be told without writing it. */
  surelyFits(job: NewJob, maxBytes: number): boolean;
  /** Gives up detail of past errors to stay within `maxBytes`, which it may still exceed. */
  write(entry: Entry, maxBytes: number): string;
  /** The job, if the body alone describes it. */
  readAlone(body: Buffer, queue: string): Entry | undefined;
  read(body: Buffer, stats: Stats, server: string): Entry;
  move(outcome: Setback, entry: Entry, brokerId: string): Move;
}

/** The id of a job whose body has none. */
export function brokerJobId(brokerId: string, server: string): string {
  return `${brokerId}@${server}`;
}

/** What the server knows of any job, with the whole body as its payload. */
export function entryOf(body: Buffer, stats: Stats, server: string, place: Place): Entry {
  const enqueuedAt = Date.now() - Number(stats.age) * 1_000;
  // `delay` is that of the last put or release.
  const firstDueAt = enqueuedAt + (stats.releases === '0' && stats.kicks === '0' ? Number(stats.delay) * 1_000 : 0);
  return {
    id: brokerJobId(stats.id, server),
    ...place,
    priority: Number(stats.pri),
    payload: body.toString(),
    attempts: 0,
    losses: 0,
    enqueuedAt,
    firstDueAt,
    runAt: firstDueAt,
    ttr: Number(stats.ttr),
  };
}

/** `undefined` for bytes that are not JSON in UTF-8. */
export function parseBody(body: Buffer): unknown {
  return isUtf8(body) ? parseJson(body.toString()) : undefined;
}
