import { HttpException, type CallHandler, type ExecutionContext } from '@nestjs/common';
import { ContextIdFactory, type ModuleRef } from '@nestjs/core';
import { Observable, type Subscriber, type Subscription } from 'rxjs';
import { hooksOf, lineageOf, type Hook } from '../decorators/declarations.js';
import { readPolicy, type JobPolicy } from '../decorators/read-policy.js';
import type { UndecidedFailure } from '../job/context.js';
import { headline, summarize } from '../job/error-summary.js';
import { errorsOf, parseHistory, withFailure } from '../job/history.js';
import { newId } from '../job/id.js';
import { printable } from '../job/labels.js';
import { isInstance } from '../policy/ask.js';
import { mainRetriesSpent, type Verdict } from '../policy/decide.js';
import { ConfigurationError } from '../policy/errors.js';
import { IN_PROCESS_POLICY, maxRetryOf } from '../policy/policy.js';
import { retryLoop } from '../policy/retry-loop.js';
import { contextOf, payloadOf, responseOf } from './call.js';
import { runExceptionHooks, runHooks, type HookSite } from './hooks.js';
import { logFailure, logPolicyProblems } from './log.js';

const BASE_POLICY: JobPolicy = { ...IN_PROCESS_POLICY, maxRetryAfterMs: 30_000 };

interface Plan {
  name: string;
  policy: JobPolicy;
  hooks: readonly Hook[];
}

const plans = new WeakMap<object, Map<object, Plan>>();
/** The calls that are being retried. Nest gives all interceptors of one call the same context. */
const underWay = new WeakSet<ExecutionContext>();

function planOf(type: { name: string }, method: { name: string }): Plan {
  const ofType = plans.get(type) ?? new Map<object, Plan>();
  if (!ofType.has(method)) {
    const name = `${type.name}.${method.name}`;
    const policy = readPolicy(BASE_POLICY, [...lineageOf(type), method], name);
    plans.set(type, ofType.set(method, { name, policy, hooks: hooksOf(type) }));
  }
  return ofType.get(method)!;
}

function isClientError(error: unknown): boolean {
  const status = isInstance(error, HttpException) ? (error as HttpException).getStatus() : 500;
  return status < 500 && status !== 408 && status !== 429;
}

/** The instance that handles this request, for its hooks. */
function instanceOf(context: ExecutionContext, moduleRef: ModuleRef | undefined): Promise<object> {
  if (!moduleRef) {
    throw new ConfigurationError('Hooks need @UseInterceptors(RetryInterceptor): pass the class, not an instance.');
  }
  const request: unknown = context.getType() === 'http' ? context.switchToHttp().getRequest() : undefined;
  return moduleRef.resolve(context.getClass(), ContextIdFactory.getByRequest(request as object), { strict: false });
}

/** Retries a Nest handler while its caller waits, with the same decision function and hook runner as a job. */
export function retryHandler(
  context: ExecutionContext,
  next: CallHandler,
  moduleRef: ModuleRef | undefined,
  hookTimeoutMs: number,
): Observable<unknown> {
  // A second loop inside the first would multiply the retries.
  if (underWay.has(context)) return next.handle();
  const { name, policy, hooks } = planOf(context.getClass(), context.getHandler());
  const response = responseOf(context);

  async function serve(subscriber: Subscriber<unknown>, signal: AbortSignal): Promise<void> {
    const instance = hooks.length > 0 ? await instanceOf(context, moduleRef) : undefined;
    const site: HookSite = { owner: name, instance, hooks, timeoutMs: hookTimeoutMs, keepAlive: true };
    const call = { id: newId(), name, startedAt: Date.now(), maxRetry: maxRetryOf(policy), signal };
    let history = parseHistory(undefined);
    let emitted: { value: unknown } | undefined;
    const jobAt = (attempt: number): ReturnType<typeof contextOf> =>
      contextOf({ ...call, retries: mainRetriesSpent(attempt, history.spent), errors: errorsOf(history) }, attempt);

    const attempt = (number: number): Promise<number> =>
      new Promise((resolve, reject) => {
        const forward = (value: unknown): void => subscriber.next((emitted = { value }).value);
        const inner: Subscription = next
          .handle()
          .subscribe({ next: forward, error: reject, complete: () => resolve(number) });
        subscriber.add(inner);
      });

    function veto(error: unknown): string | undefined {
      if (emitted || response?.headersSent) return 'Output has begun';
      return isClientError(error) ? 'The request itself is at fault' : undefined;
    }

    async function onFailure(failure: UndecidedFailure, verdict: Verdict): Promise<boolean> {
      logPolicyProblems(name, verdict);
      const final = await runExceptionHooks(site, { ...failure, decision: verdict.decision }, async (decided) => {
        const summary = summarize(failure.error);
        history = withFailure(history, summary, decided, Date.now(), verdict.rule);
        // The last error goes on to Nest's exception filter, which logs it.
        if (!decided.decision.retry) await runHooks(site, 'OnDead', decided);
        else logFailure(name, failure.attempt, printable(headline(summary)), summary, decided.decision);
        return true;
      });
      return final!.retry;
    }

    const describe = (error: unknown, number: number): UndecidedFailure => ({
      error,
      attempt: number,
      payload: payloadOf(context),
      job: jobAt(number),
    });
    const last = await retryLoop({ policy, attempt, describe, veto, onFailure, signal });
    if (instance) await runHooks(site, 'OnSuccess', emitted?.value, jobAt(last));
  }

  return new Observable((subscriber) => {
    const caller = new AbortController();
    const gone = (): void => caller.abort();
    if (response?.destroyed) gone();
    response?.once?.('close', gone);
    underWay.add(context);
    serve(subscriber, caller.signal)
      .finally(() => underWay.delete(context))
      .then(
        () => subscriber.complete(),
        (error: unknown) => subscriber.error(error),
      );
    return () => {
      response?.off?.('close', gone);
      gone();
    };
  });
}
