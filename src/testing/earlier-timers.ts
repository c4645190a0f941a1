import asyncHooks, { type AsyncHook } from 'node:async_hooks';

/** What Node keeps on a timer. Its times are on the event loop's clock. */
export interface Timer {
  _destroyed: boolean;
  _idleStart: number;
  _idleTimeout: number;
  hasRef(): boolean;
}

/** Timers that no job waits for: those of test runners, such as a test's time limit, and the deadlines of runs. */
const UNRELATED =
  /node:internal\/test_runner|node_modules[\\/](?:@?jest|@?vitest|mocha[\\/])|execution[\\/]deadlines\.[jt]s/;
const SCHEDULER = /node_modules[\\/](?:cron|@nestjs[\\/]schedule)[\\/]/;
/** A background timer is not waited for if it is as long as a whole test may be in Jest and Vitest. */
const LONG_BACKGROUND_MS = 5_000;

/** Each timer since this file was loaded, with the stack that made it. Node has no way to list them. */
const origins = new Map<Timer, Error>();
let sweepAt = 1_000;

function note(_id: number, type: string, _trigger: number, timer: object): void {
  if (type !== 'Timeout') return;
  if (origins.size >= sweepAt) {
    for (const old of origins.keys()) if (old._destroyed) origins.delete(old);
    sweepAt = 1_000 + 2 * origins.size;
  }
  origins.set(timer as Timer, new Error());
}

// Jest loads this file anew for each test file, and a hook that stayed on would keep them all in memory.
const HOOK = Symbol.for('nestjs-retriable:timer-hook');
const shared = asyncHooks as { [HOOK]?: AsyncHook };
shared[HOOK]?.disable();
shared[HOOK] = asyncHooks.createHook({ init: note }).enable();

/** The first frame below `note` that is not one of Node's timer functions. */
function callerOf({ stack = '' }: Error): string {
  const frames = stack.split('\n').slice(2);
  return frames.find((frame) => !/node:(?!internal\/test_runner)|\(<anonymous>\)/.test(frame)) ?? '';
}

/**
 * Takes the timers that are pending, but for `except`, and gives a test of whether a job may still be waiting for one
 * that is due before `deadline`. Housekeeping and schedules tick for ever, so each of those counts until its next tick.
 */
export function earlierTimers(except: ReadonlySet<unknown>): (deadline: number) => boolean {
  const pending = [...origins].flatMap(([timer, origin]) => {
    if (timer._destroyed || except.has(timer)) return [];
    const caller = callerOf(origin);
    const background = !timer.hasRef() || SCHEDULER.test(caller);
    if (UNRELATED.test(caller) || (background && timer._idleTimeout >= LONG_BACKGROUND_MS)) return [];
    return { timer, lastStart: background ? timer._idleStart : Infinity };
  });
  return (deadline) =>
    pending.some(
      ({ timer, lastStart }) =>
        !timer._destroyed && timer._idleStart <= lastStart && timer._idleStart + timer._idleTimeout < deadline,
    );
}
