import { clearTimeout, setTimeout } from 'node:timers';
import { RunSet } from './run-set.js';
import type { Run } from './run.js';

const LONGEST_SLEEP_MS = 3_600_000;

/** Times out runs with one timer for all of them: a timer each would cost more than a short job does. */
export class Deadlines {
  private readonly runs = new RunSet('positionInDeadlines');
  /** The testing kit tells this timer from those that a job waits for. */
  timer?: NodeJS.Timeout;
  private wakeAt = Infinity;

  watch(run: Run): void {
    this.runs.add(run);
    this.wakeBy(run.startedAt + run.timeoutMs);
    if (run.owner.keepAlive) this.timer?.ref();
  }

  forget(run: Run): void {
    this.runs.delete(run);
    if (this.runs.size === 0) this.timer?.unref();
  }

  private wakeBy(deadline: number): void {
    if (deadline >= this.wakeAt) return;
    clearTimeout(this.timer);
    this.wakeAt = deadline;
    this.timer = setTimeout(
      () => this.expire(),
      Math.min(Math.max(1, deadline - performance.now()), LONGEST_SLEEP_MS),
    ).unref();
    for (const run of this.runs.all) if (run.owner.keepAlive) this.timer.ref();
  }

  private expire(): void {
    const now = performance.now();
    let earliest = (this.wakeAt = Infinity);
    for (const run of this.runs.all) {
      const deadline = run.startedAt + run.timeoutMs;
      if (deadline <= now) run.timeOut();
      else earliest = Math.min(earliest, deadline);
    }
    this.wakeBy(earliest);
  }
}
