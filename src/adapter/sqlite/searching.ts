import { refuse } from '../../policy/validation.js';
import type { Page, Selection, Tally } from '../contract/managing.js';
import { isFinished } from '../selection.js';
import { loadJobs } from './reading.js';
import { FINISHED } from './schema.js';
import type { Sql } from './sql.js';

/** Where a scan has got to: `[finished_at, seq]`, or `[0, seq]` among unfinished jobs. */
type Position = [time: number, seq: number];

/** How many jobs one step looks at: fewer where it must read their rows as well as the index. */
const WINDOW = { index: 10_000, rows: 2_500 };

/** A page ends once its payloads are this long. */
const PAGE_BYTES = 16 * 1024 * 1024;

const LAST = Number.MAX_SAFE_INTEGER;

/** A walk over the jobs of one state, in steps that are short enough to run between turns of the event loop. */
export class Search {
  done = false;
  private position: Position;
  private readonly end: Position;
  private readonly finished: boolean;
  /** The FROM and WHERE of the jobs between two positions. */
  private readonly range: string;
  private readonly order: string;
  private readonly filter: string;
  private readonly window: number;
  private readonly values: Record<string, unknown>;

  constructor(
    private readonly sql: Sql,
    private readonly selection: Selection,
    cursor?: string,
  ) {
    const { state, names, queues, batches, key, group, error, from, to } = selection;
    this.finished = isFinished(state);
    if (!isFinished(state)) {
      this.range =
        state === 'pending'
          ? '{jobs} j INDEXED BY {jobs_pending} WHERE state < {RUNNING} AND seq > @seq AND seq <= @endSeq'
          : '{claims} CROSS JOIN {jobs} j USING (seq) WHERE seq > @seq AND seq <= @endSeq';
      this.order = 'seq';
      this.position = [0, 0];
      this.end = [0, LAST];
    } else {
      this.range = `{jobs} j INDEXED BY {jobs_finished} WHERE state > {RUNNING} AND state = ${FINISHED[state]}
        AND finished_at BETWEEN @endTime AND @time
        AND (finished_at < @time OR seq < @seq) AND (finished_at > @endTime OR seq >= @endSeq)`;
      this.order = 'finished_at DESC, seq DESC';
      this.position = [to ?? LAST, LAST];
      this.end = [from ?? -LAST, 0];
    }
    if (cursor !== undefined) this.position = parseCursor(cursor);

    const ofIndex = [
      names && 'j.name IN (SELECT value FROM json_each(@names))',
      queues && 'j.queue IN (SELECT value FROM json_each(@queues))',
      group !== undefined && 'failure_group = @group',
    ].filter(Boolean);
    const ofRow = [
      batches && 'batch IN (SELECT value FROM json_each(@batches))',
      key !== undefined && 'j.key = @key',
      error !== undefined && 'instr(lower(last_error), lower(@error)) > 0',
      !this.finished && from !== undefined && 'enqueued_at >= @from',
      !this.finished && to !== undefined && 'enqueued_at <= @to',
    ].filter(Boolean);
    this.filter = ['1', ...ofIndex, ...ofRow].join(' AND ');
    this.window = ofRow.length > 0 ? WINDOW.rows : WINDOW.index;
    const [namesJson, queuesJson, batchesJson] = [names, queues, batches].map((list) => JSON.stringify(list));
    this.values = { names: namesJson, queues: queuesJson, batches: batchesJson, key, group, error, from, to };
  }

  /** Takes one step, adding to `page`, and tells whether the page is complete. */
  fill(page: Page, limit: number): boolean {
    const end = this.windowEnd();
    const room = limit - page.jobs.length;
    const found = this.sql.rows<[...Position, bytes: number]>(
      `SELECT ${this.positionColumns()}, octet_length(payload) FROM ${this.range} AND ${this.filter}
       ORDER BY ${this.order} LIMIT @limit + 0`,
      this.bind(end, { limit: room + 1 }),
    );
    let bytes = page.jobs.reduce((sum, job) => sum + job.payload.length, 0);
    let count = 0;
    while (count < Math.min(room, found.length) && bytes < PAGE_BYTES) bytes += found[count++][2];
    page.jobs.push(
      ...loadJobs(
        this.sql,
        'seq',
        found.slice(0, count).map(([, seq]) => seq),
      ),
    );
    if (count === found.length) this.moveTo(end);
    else if (count > 0) this.position = [found[count - 1][0], found[count - 1][1]];
    const complete = this.done || count < found.length || count === room;
    if (complete && !this.done) page.cursor = this.position.join(':');
    return complete;
  }

  /** Takes one step, adding to `tallies`. */
  count(tallies: Map<string, Tally>, now: number): void {
    const end = this.windowEnd();
    const { state } = this.selection;
    const measures = this.finished
      ? 'min(finished_at), max(finished_at)'
      : 'sum(run_at <= @now), min(iif(run_at <= @now, run_at, NULL))';
    // SQLite sorts by one text much faster than by several columns.
    const split = `j.queue || char(10) || j.name${state === 'dead' ? ' || char(10) || failure_group' : ''}`;
    const rows = this.sql.rows<[string, number, number, number | null]>(
      `SELECT ${split}, count(*), ${measures} FROM ${this.range} AND ${this.filter} GROUP BY 1`,
      this.bind(end, { now }),
    );
    for (const [id, count, first, second] of rows) {
      const [queue, name, group] = id.split('\n');
      const tally = tallies.get(id) ?? { queue, name, count: 0 };
      tallies.set(id, tally);
      tally.count += count;
      if (group !== undefined) tally.group = group;
      if (this.finished) {
        tally.firstAt = Math.min(tally.firstAt ?? Infinity, first);
        tally.lastAt = Math.max(tally.lastAt ?? -Infinity, second!);
      } else if (state === 'pending') {
        tally.due = (tally.due ?? 0) + first;
        if (second !== null) tally.oldestDueAt = Math.min(tally.oldestDueAt ?? Infinity, second);
      }
    }
    this.moveTo(end);
  }

  private windowEnd(): Position {
    const last = this.sql.row<Position>(
      `SELECT ${this.positionColumns()} FROM ${this.range} ORDER BY ${this.order} LIMIT 1 OFFSET ${this.window}`,
      this.bind(this.end),
    );
    return last ?? this.end;
  }

  private moveTo(position: Position): void {
    this.position = position;
    this.done = position === this.end;
  }

  private positionColumns(): string {
    return this.finished ? 'finished_at, seq' : '0, seq';
  }

  private bind([endTime, endSeq]: Position, more?: Record<string, number>): Record<string, unknown> {
    return { ...this.values, time: this.position[0], seq: this.position[1], endTime, endSeq, ...more };
  }
}

function parseCursor(cursor: string): Position {
  if (!/^-?\d{1,16}:\d{1,16}$/.test(cursor)) refuse('cursor', 'the cursor of an earlier page', cursor);
  return cursor.split(':').map(Number) as Position;
}
