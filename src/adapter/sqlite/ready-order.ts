import { knows } from '../knows.js';
import type { Sql } from './sql.js';

/** What a claim needs to know of a job before it takes it. `bytes` is how much text it would bring along. */
export type Candidate = [
  priority: number,
  runAt: number,
  seq: number,
  bytes: number,
  key: string | null,
  state: number,
];

/** Candidates of one name, in order. */
interface Source {
  name: string;
  rows: Candidate[];
  next: number;
  /** Whether the store may have more after `rows`. */
  more: boolean;
}

const START: Candidate = [-1, 0, 0, 0, null, 0];

/**
 * The ready jobs of one queue, most urgent first. Each name has an order of its own in the index, and they are merged
 * here, so a backlog under a name that the worker does not know is never read.
 */
export class ReadyOrder {
  /** The name of the job that `peek` last gave. */
  name = '';
  /** Those with a candidate left, the most urgent last. */
  private readonly sources: Source[] = [];
  private spent?: Source;

  constructor(
    private readonly sql: Sql,
    private readonly queue: string,
    known: readonly string[],
    expected: number,
  ) {
    const names: string[] = [];
    for (let name = this.nameAfter(''); name; name = this.nameAfter(name)) if (knows(known, name)) names.push(name);
    for (const name of names) this.read(name, START, Math.ceil(expected / names.length));
  }

  /** `expected`: how many more jobs the caller is likely to take. */
  peek(expected: number): Candidate | undefined {
    if (this.spent) {
      this.read(this.spent.name, this.spent.rows.at(-1)!, Math.ceil(expected / (this.sources.length + 1)));
      this.spent = undefined;
    }
    const source = this.sources.at(-1);
    if (source) this.name = source.name;
    return source?.rows[source.next];
  }

  /** Moves past the job that `peek` gave. */
  advance(): void {
    const source = this.sources.pop()!;
    if (++source.next < source.rows.length) this.place(source);
    else if (source.more) this.spent = source;
  }

  /** Adds a parked job that now heads its lane. */
  offer(name: string, candidate: Candidate): void {
    this.place({ name, rows: [candidate], next: 0, more: false });
  }

  private nameAfter(name: string): string | undefined {
    return this.sql.value<string>(
      'SELECT min(name) FROM {jobs} INDEXED BY {jobs_ready} WHERE state = {READY} AND queue = ? AND name > ?',
      this.queue,
      name,
    );
  }

  private read(name: string, [priority, runAt, seq]: Candidate, limit: number): void {
    const rows = this.sql.json<Candidate[]>(
      `SELECT json_group_array(json_array(priority, run_at, seq, bytes, key, {READY})) FROM (
         SELECT priority, run_at, seq, octet_length(payload) + coalesce(octet_length(history), 0) AS bytes, key
         FROM {jobs} INDEXED BY {jobs_ready}
         WHERE state = {READY} AND queue = ? AND name = ? AND (priority, run_at, seq) > (?, ?, ?)
         ORDER BY priority, run_at, seq LIMIT ? + 0)`,
      this.queue,
      name,
      priority,
      runAt,
      seq,
      limit,
    );
    if (rows.length > 0) this.place({ name, rows, next: 0, more: rows.length === limit });
  }

  private place(source: Source): void {
    const head = source.rows[source.next];
    const index = this.sources.findLastIndex((other) => compare(other.rows[other.next], head) > 0) + 1;
    if (index === this.sources.length) this.sources.push(source);
    else this.sources.splice(index, 0, source);
  }
}

function compare(a: Candidate, b: Candidate): number {
  return a[0] - b[0] || a[1] - b[1] || a[2] - b[2];
}
