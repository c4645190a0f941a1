import { isObservable, lastValueFrom } from 'rxjs';
import { decode, encode, encodeRefusal } from '../job/codec.js';
import type { JobFailure } from '../job/context.js';
import { headline, summarize } from '../job/error-summary.js';
import { WorkerLostError } from '../job/errors.js';
import { failureGroup } from '../job/failure-group.js';
import { withFailure } from '../job/history.js';
import { printable } from '../job/labels.js';
import type { Outcome } from '../adapter/contract/working.js';
import type { Verdict } from '../policy/decide.js';
import type { Handler } from './handler.js';
import { decided, guarded, hasHook, runExceptionHooks, runHooks } from './hooks.js';
import type { JobEvent } from './job-event.js';
import { logFailure, logger } from './log.js';
import type { Run } from './run.js';
import { andThen, applySchema, applySchemaToPicked, gateKey } from './stored-payload.js';

/** From this many losses on, a job is not run again. */
export const FATAL_LOSSES = 5;

type EventDetails<E = JobEvent> = E extends unknown ? Omit<E, 'id' | 'name' | 'queue' | 'attempt' | 'job'> : never;

function emit({ context: job, services }: Run, details: EventDetails): void {
  services.events.next({ id: job.id, name: job.name, queue: job.queue, attempt: job.attempt, job, ...details });
}

/** Nest handlers may return an Observable, and its error is the run's. */
export function lastValueOf(value: unknown): unknown {
  return isObservable(value) ? lastValueFrom(value, { defaultValue: undefined }) : value;
}

/** Stored stacks end here: the frames below are the worker's, and the same for every job. */
function enterJob(run: Run, handler: Handler, payload: unknown): unknown {
  const { job, definition, context, services } = run;
  run.payload = payload;
  if (job.losses >= FATAL_LOSSES) throw new WorkerLostError(job.losses);
  if (definition.limit && !run.direct && (job.key === undefined || job.name !== definition.name)) {
    // It was enqueued by a process that did not know its limits, so it has passed no gate.
    run.release = { gate: { name: definition.name, key: gateKey(definition, payload)! } };
    return undefined;
  }
  if (services.events.observed) emit(run, { type: 'started' });
  if (!services.tracer) return handler.perform(payload, context);
  return services.tracer.run(context, run.meta.trace, async () => lastValueOf(await handler.perform(payload, context)));
}

/** Gets the instance, decodes and checks the payload, and calls `perform` through the job's own enhancers. */
export function perform(run: Run): unknown {
  const { handlers } = run.definition;
  return andThen(handlers.singleton ?? handlers.resolve(run.context), (handler) => {
    run.instance = handler.instance;
    run.payload = run.direct ? run.direct.payload : decode(run.job.payload);
    if (!run.definition.schema) return enterJob(run, handler, run.payload);
    const checked = (run.direct ? applySchemaToPicked : applySchema)(run.definition, run.payload);
    return andThen(checked, (payload) => enterJob(run, handler, payload));
  });
}

/** The work is done, so a result that cannot be stored must not make it run again. */
function encodeResult({ job, services }: Run, result: unknown): string {
  try {
    return encode(result, 'result', services.settings.maxPayloadBytes);
  } catch (error) {
    const { message } = summarize(error);
    logger.warn(`${job.name} ${job.id} succeeded, but its result is not stored: ${printable(message)}`);
    return encodeRefusal(message);
  }
}

function storeSuccess(run: Run, value: unknown): void {
  const { settings, store, events } = run.services;
  const keep = settings.retention.completed.keep && store.can('retention');
  const result = keep && value !== undefined && !run.direct ? encodeResult(run, value) : undefined;
  const durationMs = events.observed ? performance.now() - run.startedAt : 0;
  run.settle({ type: 'completed', id: run.job.id, claim: run.claim, keep, result }, (accepted) => {
    if (accepted && events.observed) emit(run, { type: 'completed', result: value, durationMs });
  });
}

export function succeed(run: Run, result: unknown): Promise<void> | void {
  if (!hasHook(run.definition, 'OnSuccess')) return storeSuccess(run, result);
  run.storeSuccess = () => storeSuccess(run, result);
  return runHooks(run.hookSite, 'OnSuccess', result, run.context).then(run.storeSuccess);
}

/** Logs a failure, and gives the outcome that records it. */
function outcomeOf(run: Run, failure: JobFailure, { rule, discarded }: Verdict): Outcome {
  const { error, attempt, decision } = failure;
  const { job, claim } = run;
  const summary = summarize(error, enterJob.name);
  const lastError = printable(headline(summary));
  const delayMs = decision.retry ? decision.delayMs : undefined;
  const history = JSON.stringify(withFailure(run.history, summary, failure, run.services.store.now(), rule));
  const attempts = job.losses >= FATAL_LOSSES ? job.attempts : attempt;
  const tripsBreaker = !discarded;
  logFailure(`${job.name} ${job.id}`, attempt, lastError, summary, decision);
  return delayMs === undefined
    ? { type: 'dead', id: job.id, claim, attempts, history, lastError, tripsBreaker, group: failureGroup(lastError) }
    : { type: 'retry', id: job.id, claim, attempts, history, lastError, tripsBreaker, delayMs };
}

function storeFailure(run: Run, failure: JobFailure, verdict: Verdict, durationMs: number): Promise<boolean> {
  const { error, decision } = failure;
  return new Promise((resolve) => {
    run.settle(outcomeOf(run, failure, verdict), (accepted) => {
      if (accepted && run.services.events.observed) {
        emit(run, { type: 'failed', error, decision, durationMs });
        if (!decision.retry && !run.direct) emit(run, { type: 'dead', error, decision, durationMs });
      }
      resolve(accepted);
    });
  });
}

/**
 * `@OnDead` comes before the write, so the store is first asked whether the job is still this run's. Without `steps`
 * an adapter need not take a checkpoint, and only its heartbeats tell.
 */
async function mourn(run: Run, failure: JobFailure): Promise<void> {
  if (run.services.store.can('steps') && !(await run.checkpoint({}))) run.loseClaim();
  if (run.settled) return;
  await runHooks(run.hookSite, 'OnDead', decided(failure, failure.decision));
}

/** Stores a failure that has been decided, inside the job's hooks. Without hooks, nothing waits for the store. */
export function fail(run: Run, failure: JobFailure, verdict: Verdict): Promise<void> | void {
  const { onFailure } = run.services.settings;
  const durationMs = performance.now() - run.startedAt;
  if (run.definition.hooks.length === 0 && !onFailure) return void storeFailure(run, failure, verdict, durationMs);

  const site = run.hookSite;
  return runExceptionHooks(site, failure, async (final) => {
    if (!final.decision.retry && !run.direct && hasHook(site, 'OnDead')) await mourn(run, final);
    return storeFailure(run, final, verdict, durationMs);
  }).then(async (decision) => {
    if (onFailure && decision) await guarded(site, 'onFailure', () => onFailure(decided(failure, decision)));
  });
}
