import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  MAX_BATCH,
  type ClaimedJob,
  type ExchangeReply,
  type GateLimits,
  type Heartbeat,
  type HeartbeatReply,
  type JobAdapter,
  type JobBase,
  type Outcome,
  type Want,
  type WorkerInfo,
} from '../adapter/index.js';
import { between, eventually, PATIENCE_MS, same, sameSet } from './assertions.js';

/** The job names that a case's process defines. */
export const NAMES = ['Mail', 'Report'];

/** The queues that they use. */
export const QUEUES = ['default', 'other'];

/** A claimed job, with the claim that fences it and the store's time when it was claimed. */
export type Held = ClaimedJob & { claim: number; at: number };

/** How a `ScriptedWorker` differs from the usual one. */
export interface WorkerOptions {
  names?: readonly string[];
  limits?: Record<string, GateLimits>;
}

/** Cases know jobs by a label in the payload, because a broker may choose the ids. */
export function labels(jobs: readonly JobBase[]): string[] {
  return jobs.map((job) => /"label":"([^"]*)"/.exec(job.payload)?.[1] ?? job.id);
}

/** Speaks to an adapter as a worker does, one call at a time. */
export class ScriptedWorker {
  readonly info: WorkerInfo;
  private readonly limits: ReadonlyMap<string, GateLimits>;
  private claims = 0;

  constructor(
    readonly adapter: JobAdapter,
    { names = NAMES, limits = {} }: WorkerOptions = {},
  ) {
    const queues = Object.fromEntries(QUEUES.map((queue) => [queue, 10]));
    this.info = { id: randomUUID(), host: 'host', pid: 1, startedAt: Date.now(), queues, names, limits, schedules: [] };
    this.limits = new Map(Object.entries(limits));
  }

  /** One heartbeat, which judges nobody and keeps every job unless told otherwise. */
  beat(fields?: Partial<Heartbeat>): Promise<HeartbeatReply> {
    const retention = { completed: {}, cancelled: {}, dead: {} };
    return this.adapter.heartbeat({ worker: this.info, judge: false, leaving: false, retention, runs: [], ...fields });
  }

  /** One exchange. */
  async exchange(outcomes: Outcome[], wants: Want[] = []): Promise<Omit<ExchangeReply, 'jobs'> & { jobs: Held[] }> {
    const claim = ++this.claims;
    const { id: worker, names } = this.info;
    const reply = await this.adapter.exchange({ worker, claim, outcomes, wants, names, limits: this.limits });
    for (const { queue, slots, ahead } of wants) {
      const count = reply.jobs.filter((job) => job.queue === queue).length;
      assert.ok(count <= slots + ahead, `Wanted ${slots + ahead} jobs of "${queue}", and got ${count}`);
    }
    for (const job of reply.jobs) {
      assert.ok(
        wants.some(({ queue }) => queue === job.queue),
        `Got a job of "${job.queue}", which was not wanted`,
      );
    }
    return { ...reply, jobs: reply.jobs.map((job) => ({ ...job, claim, at: reply.now })) };
  }

  /** Records outcomes that must all be accepted. */
  async settle(...outcomes: Outcome[]): Promise<void> {
    same((await this.exchange(outcomes)).rejected, []);
  }

  /** Claims up to `slots` jobs of those that are ready now. */
  async claim(slots = 100, queue = 'default'): Promise<Held[]> {
    const jobs: Held[] = [];
    for (let round = 0; round < 200 && jobs.length < slots; round++) {
      const reply = await this.exchange([], [{ queue, slots: Math.min(slots - jobs.length, MAX_BATCH), ahead: 0 }]);
      jobs.push(...reply.jobs);
      if (reply.nextDueMs !== 0) break;
    }
    return jobs;
  }

  /** Claims exactly `count` jobs, waiting for them if need be. */
  async take(count: number, queue = 'default'): Promise<Held[]> {
    const deadline = Date.now() + PATIENCE_MS;
    const jobs = await this.claim(count, queue);
    while (jobs.length < count) {
      assert.ok(Date.now() < deadline, `Waited for ${count} jobs of "${queue}", and got [${labels(jobs).join(', ')}]`);
      await sleep(15);
      jobs.push(...(await this.claim(count - jobs.length, queue)));
    }
    return jobs;
  }

  /** Asserts that a want which is not filled is told to wait, for at most `ms`. */
  async isToldToWait(ms: number): Promise<void> {
    const wants = [{ queue: 'default', slots: 1, ahead: 0 }];
    await eventually(async () => between((await this.exchange([], wants)).nextDueMs, 1, ms));
  }

  /** Asserts that these jobs can be claimed, in any order, and no others. Returns them in the order named. */
  async gets(expected: readonly string[], queue = 'default'): Promise<Held[]> {
    const jobs = await this.take(expected.length, queue);
    // A broker's jobs may take a few exchanges to arrive.
    for (let round = this.adapter.capabilities.has('recovery') ? 1 : 3; round > 0; round--) {
      jobs.push(...(await this.claim(100, queue)));
      if (round > 1) await sleep(30);
    }
    const found = labels(jobs);
    sameSet(found, expected);
    return expected.map((label) => jobs[found.indexOf(label)]);
  }
}
