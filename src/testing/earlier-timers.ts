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

/** Enough to reach past Node's timer functions. */
const FRAMES = 12;

/** Each timer since this file was loaded, since Node has no way to list them. Node itself holds those that are pending. */
const timers = new Set<WeakRef<Timer>>();
const origins = new WeakMap<Timer, Error>();
let sweepAt = 1_000;

/** The timers that are pending. The others are forgotten. */
function sweep(): Timer[] {
  const pending: Timer[] = [];
  for (const ref of timers) {
    const timer = ref.deref();
    if (timer && !timer._destroyed) pending.push(timer);
    else timers.delete(ref);
  }
  sweepAt = 1_000 + 2 * timers.size;
  return pending;
}

function note(_id: number, type: string, _trigger: number, timer: object): void {
  if (type !== 'Timeout') return;
  if (timers.size >= sweepAt) sweep();
  timers.add(new WeakRef(timer as Timer));
  const limit = Error.stackTraceLimit;
  // An assignment would throw on a frozen Error, and an error in an async hook ends the process.
  Reflect.set(Error, 'stackTraceLimit', FRAMES);
  origins.set(timer as Timer, new Error());
  Reflect.set(Error, 'stackTraceLimit', limit);
}

// Jest loads this file anew for each test file, and a hook that stayed on would keep them all in memory.
const HOOK = Symbol.for('nestjs-retriable:timer-hook');
const shared = asyncHooks as { [HOOK]?: AsyncHook };
shared[HOOK]?.disable();
// Where Node knows this option, the hook neither slows nor marks the test's promises.
const callbacks = { init: note, trackPromises: false };
shared[HOOK] = asyncHooks.createHook(callbacks).enable();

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
  const pending = sweep().flatMap((timer) => {
    if (except.has(timer)) return [];
    const caller = callerOf(origins.get(timer)!);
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
