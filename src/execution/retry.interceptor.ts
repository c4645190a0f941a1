import {
  Inject,
  Injectable,
  Optional,
  type CallHandler,
  type ExecutionContext,
  type NestInterceptor,
} from '@nestjs/common';
import { ModuleRef } from '@nestjs/core';
import { isObservable, type Observable } from 'rxjs';
import { decide, giveUp } from '../policy/decide.js';
import { fail, lastValueOf, perform, succeed } from './attempt.js';
import { retryHandler } from './in-process.js';
import { logPolicyProblems } from './log.js';
import type { Run } from './run.js';
import { DEFAULT_HOOK_TIMEOUT_MS, Settings } from './settings.js';

/**
 * Runs attempts, and hands each failure to the retry policy. Every job has it, outside its own guards. Put
 * `@UseInterceptors(RetryInterceptor)` on a controller or any other Nest handler to retry that in process.
 */
@Injectable()
export class RetryInterceptor implements NestInterceptor {
  constructor(
    @Optional() @Inject(ModuleRef) private readonly moduleRef?: ModuleRef,
    @Optional() @Inject(Settings) private readonly settings?: Settings,
  ) {}

  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    // A job is inside `attempt` already, and its store does the waiting.
    if (context.getType<string>() === 'job') return next.handle();
    return retryHandler(context, next, this.moduleRef, this.settings?.hookTimeoutMs ?? DEFAULT_HOOK_TIMEOUT_MS);
  }

  /** One attempt of a job: perform, then decide, call the hooks and give the outcome. @internal */
  attempt(run: Run): void {
    const end = (failed: boolean, value: unknown): void => {
      if (run.end !== end) return;
      run.handlerEnded(run.interruption ?? value);
      const hooks = this.conclude(run, failed || run.interruption !== undefined);
      if (hooks) void hooks.then(() => run.finish());
      else run.finish();
    };
    const threw = (error: unknown): void => end(true, error);
    const returned = (value: unknown): void => (isObservable(value) ? watch(lastValueOf(value)) : end(false, value));
    const watch = (work: unknown): void => void Promise.resolve(work).then(returned, threw);

    run.end = end;
    try {
      watch(perform(run));
    } catch (error) {
      watch(Promise.reject(error));
    }
  }

  private conclude(run: Run, failed: boolean): Promise<void> | void {
    if (run.settled) return;
    if (!failed) return run.release ? run.handBack(run.release) : succeed(run, run.ending);

    const failure = { error: run.ending, payload: run.payload, attempt: run.context.attempt, job: run.context };
    const state = { failure, firstDueAt: run.job.firstDueAt, spent: run.history.spent };
    const verdict =
      run.direct?.mayRetry === false
        ? giveUp('It ran through performNow, which does not retry')
        : decide(run.policy, state, run.services.store.now(), Math.random);
    logPolicyProblems(run.job.name, verdict);
    return fail(run, { ...failure, decision: verdict.decision }, verdict);
  }
}
