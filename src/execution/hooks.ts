import type { Hook, HookKind } from '../decorators/declarations.js';
import type { JobFailure, UndecidedFailure } from '../job/context.js';
import type { Decision } from '../policy/decide.js';
import { startTimer } from '../policy/timer.js';
import { logger, logProblem } from './log.js';

/** Where one run's hooks are found. */
export interface HookSite {
  /** The name to log. */
  owner: string;
  /** Absent when the instance could not be made. */
  instance: object | undefined;
  hooks: readonly Hook[];
  timeoutMs: number;
  /** False under a worker, so that a hook that hangs cannot hold the process open after shutdown. */
  keepAlive: boolean;
}

/** Leaves the time that a promise takes out of a hook's own. */
type Untimed = <T>(work: Promise<T>) => Promise<T>;

/** Calls users' code, and never rejects. Resolves to whether it returned normally and in time. */
export function guarded(
  { timeoutMs, keepAlive }: HookSite,
  what: string,
  call: (untimed: Untimed) => unknown,
): Promise<boolean> {
  return new Promise((resolve) => {
    let over = false;
    let stopTimer: () => void;
    const end = (returned: boolean): void => {
      over = true;
      stopTimer();
      resolve(returned);
    };
    const giveUp = (): void => {
      logger.error(`${what} outlasted the hookTimeout of ${timeoutMs} ms, and is no longer waited for`);
      end(false);
    };
    const time = (): void => {
      if (over) return;
      stopTimer = startTimer(timeoutMs, giveUp, keepAlive);
    };
    const untimed: Untimed = (work) => {
      stopTimer();
      return work.finally(time);
    };
    time();
    (async () => call(untimed))().then(
      () => end(true),
      (error: unknown) => {
        logProblem(`${what} threw`, error);
        end(false);
      },
    );
  });
}

/** An overriding test double may lack the method. */
function present({ instance, hooks }: HookSite): Hook[] {
  return instance ? hooks.filter(({ method }) => typeof Reflect.get(instance, method) === 'function') : [];
}

function callHook(site: HookSite, { kind, method }: Hook, args: (untimed: Untimed) => unknown[]): Promise<boolean> {
  const instance = site.instance as Record<string | symbol, (...args: unknown[]) => unknown>;
  const what = `The @${kind} hook ${site.owner}.${String(method)}`;
  return guarded(site, what, (untimed) => instance[method](...args(untimed)));
}

/** A copy for users' code, so that changing it changes nothing. */
export function decided({ error, payload, attempt, job }: UndecidedFailure, decision: Decision): JobFailure {
  return { error, payload, attempt, job, decision: { ...decision } };
}

export function hasHook({ hooks }: Pick<HookSite, 'hooks'>, kind: HookKind): boolean {
  for (let index = 0; index < hooks.length; index++) if (hooks[index].kind === kind) return true;
  return false;
}

/** Calls each hook of one kind in turn. */
export async function runHooks(site: HookSite, kind: HookKind, ...args: unknown[]): Promise<void> {
  for (const hook of present(site)) if (hook.kind === kind) await callHook(site, hook, () => args);
}

/**
 * Nests the exception hooks around `store`, in written order, and calls it exactly once whatever they do.
 * Gives the decision that was stored. Where `store` says that it was refused, there is none, and no after hook runs.
 */
export async function runExceptionHooks(
  site: HookSite,
  first: JobFailure,
  store: (failure: JobFailure) => Promise<boolean>,
): Promise<Decision | undefined> {
  const hooks = present(site);
  let decision = first.decision;
  let stored = false;
  const failure = (): JobFailure => decided(first, decision);

  async function around(hook: Hook, inner: () => Promise<void>): Promise<void> {
    let proceeding: Promise<void> | undefined;
    const returned = await callHook(site, hook, (untimed) => [failure(), () => (proceeding ??= untimed(inner()))]);
    if (returned && !proceeding && decision.retry) {
      decision = { retry: false, reason: `The @AroundException hook ${String(hook.method)} did not proceed` };
    }
    await (proceeding ??= inner());
  }

  async function from(index: number): Promise<void> {
    const hook = hooks[index] as Hook | undefined;
    if (!hook) return void (stored = await store(failure()));
    if (hook.kind === 'AroundException') return around(hook, () => from(index + 1));
    if (hook.kind === 'BeforeException') await callHook(site, hook, () => [failure()]);
    await from(index + 1);
    if (hook.kind === 'AfterException' && stored) await callHook(site, hook, () => [failure()]);
  }

  await from(0);
  return stored ? decision : undefined;
}
