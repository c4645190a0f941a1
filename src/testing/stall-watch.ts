import { AsyncResource, createHook } from 'node:async_hooks';
import { Socket } from 'node:net';
import * as timers from 'node:timers';
import { isMainThread } from 'node:worker_threads';
import { earlierTimers, type Timer } from './earlier-timers.js';

// Taken now, before a test can install fake timers.
const { setTimeout, clearTimeout } = timers;

const POLL_MS = 4;

/** A test runner that uses threads has opened its ports before any test file is loaded. */
const RUNNER_PORTS = isMainThread
  ? 0
  : process.getActiveResourcesInfo().filter((type) => type === 'MessagePort').length;

/** What Node keeps on its async resources. Should a field go, the resource counts as busy or is seen by its handle. */
interface Resource {
  _destroyed?: boolean;
  _idleTimeout?: number;
  ondone?: unknown;
  buffer?: unknown;
}

interface Watched {
  /** A timer this long would end after every run has timed out. */
  horizonMs(): number;
  onPoll(): void;
}

/** Node names its own resources in capitals. Other names come from native addons. */
const BUILT_IN = /^[A-Z\d_]+$/;
const UNTRACKED = new Set(['PROMISE', 'TickObject', 'Microtask']);
/** Handles that no job can be waiting for an answer from. Timers are judged one by one. */
const PASSIVE = new Set(['Timeout', 'TTYWrap', 'TCPServerWrap', 'SignalWrap', 'FSEventWrap', 'StatWatcher']);

function isBusy(type: string, resource: Resource, horizonMs: number): boolean {
  if (type === 'Timeout') return !resource._destroyed && !(resource._idleTimeout! >= horizonMs);
  if (type === 'Immediate') return !resource._destroyed;
  // Work on the thread pool has no handle. A synchronous call of crypto makes the same resource, with no callback.
  if (type === 'ZLIB') return Boolean(resource.buffer);
  return BUILT_IN.test(type) ? 'ondone' in resource : true;
}

/** Whether any socket, child process, thread or request is open, apart from those of the test runner itself. */
function hasOpenIo(): boolean {
  const stdio = [process.stdout, process.stderr].filter((stream) => stream instanceof Socket && !stream.isTTY);
  const allowed: Record<string, number> = {
    PipeWrap: stdio.length + (process.connected ? 1 : 0),
    MessagePort: RUNNER_PORTS,
  };
  return process.getActiveResourcesInfo().some((type) => !PASSIVE.has(type) && !(allowed[type]-- > 0));
}

/** Tells when the runs in progress wait for nothing real, so that the clock may jump to their deadline. */
export class StallWatch {
  private readonly resources = new Map<number, [type: string, resource: Resource]>();
  private callbacks = 0;
  private calls = 0;
  private blind = false;
  private readonly hook = createHook({
    init: (id, type, _trigger, resource) => {
      if (this.blind || UNTRACKED.has(type) || resource instanceof AsyncResource) return;
      this.resources.set(id, [type, resource]);
    },
    after: (id) => {
      const [type] = this.resources.get(id) ?? [];
      if (!type) return;
      this.callbacks++;
      if (type !== 'Timeout' && type !== 'ZLIB') this.resources.delete(id);
    },
  });

  /** `deadlineTimer` is the runner's own, which is no sign of work. */
  constructor(private readonly deadlineTimer: () => unknown) {}

  start(): void {
    this.calls++;
    this.hook.enable();
  }

  /** Only timers show by themselves that they ended while nobody was watching, so the rest are forgotten. */
  stop(): void {
    if (--this.calls > 0) return;
    this.hook.disable();
    for (const [id, [type, resource]] of this.resources) {
      if (type !== 'Timeout' || resource._destroyed) this.resources.delete(id);
    }
  }

  /**
   * Calls `stalled` once nothing has happened for `quietMs`, and nothing is pending but timers past the horizon.
   * It counts polls, not time, so a busy machine cannot cut the wait short. Returns the function that cancels it.
   */
  whenStalled(quietMs: number, runs: Watched, stalled: () => void): () => void {
    let timer: NodeJS.Timeout;
    let earlier: ReturnType<typeof earlierTimers> | undefined;
    const isWaiting = (horizonMs: number): boolean => {
      if (this.hasWork(horizonMs)) return true;
      earlier ??= earlierTimers(new Set([timer, ...Array.from(this.resources.values(), ([, resource]) => resource)]));
      return earlier((timer as unknown as Timer)._idleStart + horizonMs);
    };
    const pollLater = (quietFor: number, callbacks: number): void => {
      this.blind = true;
      timer = setTimeout(() => {
        runs.onPoll();
        const quiet = callbacks === this.callbacks && !isWaiting(runs.horizonMs());
        if (quiet && quietFor >= quietMs) stalled();
        else pollLater(quiet ? quietFor + POLL_MS : 0, this.callbacks);
      }, POLL_MS);
      this.blind = false;
    };
    pollLater(0, this.callbacks);
    return () => clearTimeout(timer);
  }

  /** A few turns of the event loop, for handlers whose signal has just aborted. */
  letHandlersReact(): Promise<void> {
    return new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }

  private hasWork(horizonMs: number): boolean {
    const own = this.deadlineTimer();
    for (const [type, resource] of this.resources.values()) {
      if (resource !== own && isBusy(type, resource, horizonMs)) return true;
    }
    return hasOpenIo();
  }
}
