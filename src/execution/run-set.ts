import type { Run } from './run.js';

/**
 * Runs in no order, each of which notes its own position. A `Set` would do, but one that is changed for every job keeps
 * its outgrown tables chained together, and V8 then holds each run in them until a full collection.
 */
export class RunSet {
  private readonly runs: Run[] = [];

  constructor(private readonly position: 'positionInQueue' | 'positionInDeadlines') {}

  get size(): number {
    return this.runs.length;
  }

  get all(): Run[] {
    return [...this.runs];
  }

  add(run: Run): void {
    run[this.position] = this.runs.push(run) - 1;
  }

  delete(run: Run): void {
    const at = run[this.position];
    if (this.runs[at] !== run) return;
    const last = this.runs.pop()!;
    if (last === run) return;
    this.runs[at] = last;
    last[this.position] = at;
  }
}
