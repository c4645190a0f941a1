import type { JobBase } from './inserting.js';

/** At most `max` claims in any window of `perMs`. */
export interface RateLimit {
  max: number;
  perMs: number;
}

/** The limits of each gate of one job name. They come from the worker's code, with every exchange. */
export interface GateLimits {
  concurrency?: number;
  rate?: RateLimit;
  /**
   * The failure that makes `failures` in a row shuts the gate for `cooldownsMs[0]`. Once that has passed, the gate lets
   * one job through, if none of its jobs is running. A failure after the cooldown shuts it for the next entry (the last
   * one repeats); a failure during it changes nothing. A success opens it and clears the count.
   */
  breaker?: { failures: number; cooldownsMs: readonly number[] };
}

/** What a job gathers as it runs. */
export interface StartedJob extends JobBase {
  attempts: number;
  losses: number;
  enqueuedAt: number;
  /** When it was first due, or first due after a replay. */
  firstDueAt: number;
  history?: string;
  steps?: string;
}

/** A job that a worker now holds, under the `claim` of the exchange that returned it. */
export type ClaimedJob = StartedJob;

/** The failure that an outcome records. */
export interface FailureRecord {
  /** Replaces the job's history. */
  history: string;
  /** The error's name and message, for searching. */
  lastError: string;
}

/** What became of a claimed job. It applies only while the job is running under this worker and `claim`. */
export type Outcome = { id: string; claim: number } & (
  | /** Adds one to `attempts`, and counts as a success for the breaker. Without `keep`, the job is deleted. */
    { type: 'completed'; keep: boolean; result?: string }
    /** Pending again after `delayMs`. */
  | ({ type: 'retry'; attempts: number; delayMs: number; tripsBreaker: boolean } & FailureRecord)
  /** `group` is 16 hex digits that errors of one kind share. */
  | ({ type: 'dead'; attempts: number; group: string; tripsBreaker: boolean } & FailureRecord)
  /** Pending again with nothing spent: in its old place, or after `delayMs`. `gate` gives it a new name and key. */
  | { type: 'release'; delayMs?: number; gate?: { name: string; key: string } }
  /** Still running. `steps` is appended, `progress` replaced, and `begun` holds until the claim ends. */
  | { type: 'checkpoint'; steps?: string; progress?: string; begun?: true }
);

/** How many jobs to claim from one queue. */
export interface Want {
  queue: string;
  /** Jobs that can start at once. A reply may stop short of them past `MAX_CLAIM_BYTES`, with a `nextDueMs` of 0. */
  slots: number;
  /**
   * Further jobs, which will wait in the worker. Claiming them stops at the first job that has a `key`, and once the
   * reply's payloads pass `MAX_AHEAD_BYTES`. A queue with a concurrency or rate limit gives none.
   */
  ahead: number;
}

/** Outcomes to record, and jobs wanted. */
export interface ExchangeRequest {
  /** With `recovery`, a worker claims nothing unless a heartbeat has registered it. Its outcomes count either way. */
  worker: string;
  /** A positive whole number that this worker uses once. It fences the jobs that this exchange claims. */
  claim: number;
  /** At most 1,000, and one for each id and claim. They are sent again if the call fails. */
  outcomes: readonly Outcome[];
  /** At most 1,000 jobs in all. */
  wants: readonly Want[];
  /** The only job names to claim. The same array is passed each time, so what is derived from it can be cached. */
  names: readonly string[];
  /** By job name; also the same object each time. The gate of a name that is not here is open. */
  limits: ReadonlyMap<string, GateLimits>;
}

/** The answer to an exchange. */
export interface ExchangeReply {
  now: number;
  /** Within each queue, in the order in which they should start. */
  jobs: ClaimedJob[];
  /** Indexes of the outcomes that were fenced out. */
  rejected: number[];
  /**
   * When a want was not filled: the time until a scheduled job is due or a timed gate opens, if any will. It may be too
   * early, or be for another queue. 0 means that the call's work was bounded and more may be ready.
   */
  nextDueMs?: number;
}

/** What a worker says of itself. */
export interface WorkerInfo {
  id: string;
  host: string;
  pid: number;
  startedAt: number;
  /** Queue → concurrency, for the queues that it serves now. */
  queues: Record<string, number>;
  /** The job names that it knows. */
  names: readonly string[];
  limits: Record<string, GateLimits>;
  schedules: readonly { schedule: string; name: string; cron: string; timeZone: string }[];
}

/** Finished jobs go when they are older than `ageMs`, or not among the latest `count`. */
export interface RetentionRule {
  ageMs?: number;
  count?: number;
}

/** Runs that ended in one queue. */
export interface RunCounts {
  queue: string;
  completed: number;
  failed: number;
}

/** A worker's sign of life, about once a second. */
export interface Heartbeat {
  worker: WorkerInfo;
  /**
   * Whether this worker has been in touch for long enough to judge others (see `SILENT_MS` and `GONE_MS`). A dead
   * worker is forgotten, and its jobs are pending again in their old places. Each gains a loss, unless it has
   * `SUSPECT_LOSSES` already and was not marked `begun`.
   */
  judge: boolean;
  /** The last beat: hand back whatever this worker holds, with no loss, and forget it. */
  leaving: boolean;
  retention: { completed: RetentionRule; cancelled: RetentionRule; dead: RetentionRule };
  /** Since the last beat. The store adds them to the current minute, and keeps `THROUGHPUT_MS` of minutes. */
  runs: readonly RunCounts[];
}

/** The answer to a heartbeat. */
export interface HeartbeatReply {
  now: number;
  /** Every job that is running under this worker. It aborts runs that are missing, and hands back strays. */
  held: { id: string; claim: number }[];
  /** Every queue that has pending jobs. Others may be listed too. */
  queues: string[];
  /** Schedule → last tick. */
  ticks: Record<string, number>;
  /** Upkeep was cut short: beat again soon. */
  more: boolean;
}
