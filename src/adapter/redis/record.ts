import type { JobState } from '../../job/record.js';
import type { StoredJob } from '../contract/managing.js';
import { INLINE_BYTES } from '../long-payloads.js';

/** Between the fields of a record, a lane, a bucket or a list. */
export const SEP = '\x1f';

/** Where the id starts in a pending job's place (lua/shared/lane.lua). */
export const ID_IN_PLACE = 41;

/** Where the id starts in a finished job's entry (lua/shared/finished.lua). */
export const ID_IN_ENTRY = 13;

/** The field of a job that each letter of `parts` stands for. */
export const PARTS = { m: 'meta', h: 'history', s: 'steps', p: 'progress', r: 'result', e: 'lastError' } as const;

/** A job without its id and texts, and the letters of the parts that it has. */
export type JobHead = Omit<StoredJob, 'id' | 'payload'> & { parts: string };

/** Marks text as present, since `''` is a valid key and also what an absent field looks like. */
export function present(text: string | undefined): string {
  return text === undefined ? '' : `=${text}`;
}

/**
 * What a record says of its payload, so that a claim can count a long one without reading it. It is rounded up by less
 * than a quarter, so that jobs of about one size still share a record.
 */
export function sizeField({ length }: string): string {
  if (length <= INLINE_BYTES) return '';
  const step = 2 ** (29 - Math.clz32(length));
  return String(Math.ceil(length / step) * step);
}

/** Reads what lua/shared/job.lua writes. */
export function parseRecord(record: string): JobHead {
  const fields = record.split(SEP);
  return {
    parts: fields[0],
    key: fields[1] ? fields[1].slice(1) : undefined,
    unique: fields[2] ? fields[2].slice(1) : undefined,
    state: fields[3] as JobState,
    queue: fields[4],
    name: fields[5],
    priority: Number(fields[6]),
    runAt: Number(fields[7]),
    enqueuedAt: Number(fields[8].slice(0, 13)),
    firstDueAt: Number(fields[9]),
    attempts: Number(fields[10]),
    losses: Number(fields[11]),
    finishedAt: fields[12] ? Number(fields[12]) : undefined,
    group: fields[13] || undefined,
    batch: fields[14] ? fields[14].slice(1) : undefined,
  };
}

const SURROGATE = /[\ud800-\udfff]/;

/** The order of Redis. It compares UTF-8, which unlike JavaScript puts surrogate pairs after all other characters. */
export function byBytes(a: string, b: string): number {
  if (SURROGATE.test(a) || SURROGATE.test(b)) return Buffer.compare(Buffer.from(a), Buffer.from(b));
  return a < b ? -1 : Number(a > b);
}

export function splitList(list: string): string[] {
  return list ? list.split(SEP) : [];
}

/** Redis gives a hash, or members with scores, as one flat list. */
export function pairsOf(flat: readonly string[]): [string, string][] {
  return Array.from({ length: flat.length / 2 }, (_, index) => [flat[2 * index], flat[2 * index + 1]]);
}
