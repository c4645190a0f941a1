import type { Subject } from 'rxjs';
import type { ClaimedJob, Outcome } from '../adapter/contract/working.js';
import type { JobStore } from '../adapter/job.store.js';
import type { JobPolicy } from '../decorators/read-policy.js';
import type { JobContext } from '../job/context.js';
import { JobAbortedError } from '../job/errors.js';
import { parseHistory, type History } from '../job/history.js';
import { JobTimeoutError } from '../policy/errors.js';
import { startTimer } from '../policy/timer.js';
import type { HookSite } from './hooks.js';
import type { JobEvent } from './job-event.js';
import { NO_META, type JobMeta } from './job-meta.js';
import type { JobDefinition } from './job.registry.js';
import type { JobTracer } from './job.tracer.js';
import { RunContext } from './run-context.js';
import type { Settings } from './settings.js';

/** How long a handler gets to end after its signal is aborted. */
export const ABORT_GRACE_MS = 5_000;

/** Who a run reports to: a worker, the testing kit, or the caller of `performNow`. */
export interface RunOwner {
  readonly closing: boolean;
  /** Whether the run's timers must keep the process alive. A worker does that itself, until it stops. */
  readonly keepAlive: boolean;
  /** Stores an outcome, then tells whether it was accepted or fenced out. */
  record(outcome: Outcome, stored: (accepted: boolean) => void): void;
  /** The run needs its slot no longer. Its last outcome has been passed to `record`, and its hooks have ended. */
  finished(run: Run): void;
}

/** What all runs of one app share. */
export interface RunServices {
  readonly settings: Settings;
  readonly store: JobStore;
  readonly events: Subject<JobEvent>;
  readonly tracer?: JobTracer;
  readonly deadlines: { forget(run: Run): void };
}

type Checkpoint = Pick<Extract<Outcome, { type: 'checkpoint' }>, 'steps' | 'progress' | 'begun'>;

/** The state of one claimed job, from its claim to its outcome. What is costly is made when it is first needed. */
export class Run {
  /** On `performance.now()`. */
  startedAt = 0;
  /** For `RunSet`. */
  positionInQueue = 0;
  positionInDeadlines = 0;
  instance?: object;
  payload: unknown;
  /** Set for `performNow`, whose payload does not pass through the store. */
  direct?: { payload: unknown; mayRetry: boolean };
  /** Set when the run is to be handed back unspent, if it returns. */
  release?: Pick<Extract<Outcome, { type: 'release' }>, 'delayMs' | 'gate'>;
  /** Why the signal was aborted. The run ends with this, whatever its handler does. */
  interruption?: Error;
  /** Its last outcome has been given, or its claim is gone. It reports nothing more. */
  settled = false;
  /** The kind of its last outcome. */
  outcome?: Outcome['type'];
  /** Ends the handler's part of the run. It is set only while the handler is running. */
  end?: (failed: boolean, value: unknown) => void;
  /** Stores the success at once. It is set while `@OnSuccess` hooks hold that up. */
  storeSuccess?: () => void;
  /** What the handler returned or threw. */
  ending: unknown;
  readonly context: JobContext;
  readonly meta: Readonly<JobMeta>;

  private controller?: AbortController;
  private parsedHistory?: History;
  private stopGrace?: () => void;
  private unsent?: Checkpoint;
  private lastCheckpoint?: Promise<boolean>;

  constructor(
    readonly job: ClaimedJob,
    readonly claim: number,
    readonly definition: JobDefinition,
    readonly owner: RunOwner,
    readonly services: RunServices,
  ) {
    this.meta = job.meta ? (JSON.parse(job.meta) as JobMeta) : NO_META;
    this.context = new RunContext(this);
  }

  get timeoutMs(): number {
    return this.meta.timeout === undefined ? this.definition.timeoutMs : (this.meta.timeout ?? Infinity);
  }

  get policy(): JobPolicy {
    const { policy } = this.definition;
    const { maxRetry = policy.maxRetry, backoff = policy.backoff } = this.meta;
    return this.meta === NO_META ? policy : { ...policy, maxRetry: maxRetry ?? Infinity, backoff };
  }

  get history(): History {
    return (this.parsedHistory ??= parseHistory(this.job.history));
  }

  get hookSite(): HookSite {
    const { name: owner, hooks } = this.definition;
    const timeoutMs = this.services.settings.hookTimeoutMs;
    return { owner, hooks, instance: this.instance, timeoutMs, keepAlive: this.owner.keepAlive };
  }

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.interruption) this.controller.abort(this.interruption);
    return this.controller.signal;
  }

  /** Fails the run with `JobTimeoutError`, when its handler ends or after the grace. */
  timeOut(): void {
    this.interrupt(new JobTimeoutError(this.timeoutMs));
  }

  /** The job is no longer this run's. The handler is told, and nothing more is stored. */
  revoke(why: string): void {
    this.settled = true;
    this.interrupt(new JobAbortedError(why));
  }

  /** The store no longer counts the job as this run's. */
  loseClaim(): void {
    this.revoke('The job was cancelled, or given to another worker');
  }

  /** Stops waiting for a handler that has been interrupted. */
  abandon(): void {
    this.end?.(true, this.interruption);
  }

  /** Marks the end of the handler. */
  handlerEnded(ending: unknown): void {
    this.end = undefined;
    this.ending = ending;
    this.stopGrace?.();
    this.services.deadlines.forget(this);
  }

  /** Stores steps or progress. One write is under way at a time, and those that wait are merged. */
  checkpoint({ steps, progress, begun }: Checkpoint): Promise<boolean> {
    if (this.settled) return Promise.resolve(false);
    const waiting = this.unsent;
    this.unsent = {
      steps: steps === undefined ? waiting?.steps : (waiting?.steps ?? '') + steps,
      progress: progress ?? waiting?.progress,
      begun,
    };
    if (waiting) return this.lastCheckpoint!;
    return (this.lastCheckpoint = Promise.resolve(this.lastCheckpoint).then(() => {
      const outcome: Outcome = { type: 'checkpoint', id: this.job.id, claim: this.claim, ...this.unsent };
      this.unsent = undefined;
      return new Promise((stored) => this.owner.record(outcome, stored));
    }));
  }

  /** Gives the run's last outcome, after any checkpoint that is under way. */
  settle(outcome: Outcome, stored: (accepted: boolean) => void): void {
    if (this.settled) return stored(false);
    this.settled = true;
    this.outcome = outcome.type;
    if (this.lastCheckpoint) void this.lastCheckpoint.then(() => this.owner.record(outcome, stored));
    else this.owner.record(outcome, stored);
  }

  /** Gives the job back with nothing spent. */
  handBack(release?: Run['release']): void {
    this.settle({ type: 'release', id: this.job.id, claim: this.claim, ...release }, () => undefined);
  }

  /** Tells the owner that the slot is free, once the last outcome has reached it. */
  finish(): void {
    if (this.lastCheckpoint) void this.lastCheckpoint.then(() => this.owner.finished(this));
    else this.owner.finished(this);
  }

  private interrupt(reason: Error): void {
    if (!this.end || this.interruption) return;
    this.interruption = reason;
    this.stopGrace = startTimer(ABORT_GRACE_MS, () => this.abandon(), this.owner.keepAlive);
    this.controller?.abort(reason);
  }
}
