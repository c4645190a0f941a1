import type { Database, Statement } from 'better-sqlite3';
import { expand } from './schema.js';

/** The result code of a driver error, or `''`. `instanceof` fails where the driver was loaded in another realm. */
export function codeOf(error: unknown): string {
  const code = (error as { code?: unknown } | undefined)?.code;
  return typeof code === 'string' ? code : '';
}

/**
 * Runs statements of one namespace on one connection, preparing each once. On a hot path write `? + 0` or `? || ''`:
 * SQLite plans a statement afresh whenever a bare `?` is bound in a `LIMIT`, or against a column of a partial index.
 * `OR FAIL` spares a statement of many rows the journal that could undo it alone.
 */
export class Sql {
  private readonly statements = new Map<string, Statement>();

  constructor(
    readonly db: Database,
    private readonly namespace: string,
  ) {}

  /** Returns how many rows were changed. */
  run(text: string, ...values: unknown[]): number {
    return this.prepared(text).run(...values).changes;
  }

  row<Row extends unknown[]>(text: string, ...values: unknown[]): Row | undefined {
    return this.prepared(text).get(...values) as Row | undefined;
  }

  rows<Row extends unknown[]>(text: string, ...values: unknown[]): Row[] {
    return this.prepared(text).all(...values) as Row[];
  }

  value<Value = number>(text: string, ...values: unknown[]): Value | undefined {
    return this.row<[Value | null]>(text, ...values)?.[0] ?? undefined;
  }

  column<Value = string>(text: string, ...values: unknown[]): Value[] {
    return this.rows<[Value]>(text, ...values).map(([value]) => value);
  }

  /** Parses a query's one JSON value. For many short rows that is far cheaper than the driver's row objects. */
  json<Value>(text: string, ...values: unknown[]): Value {
    return JSON.parse(this.value<string>(text, ...values)!) as Value;
  }

  /** Runs `work` all or not at all: in a transaction, or in a savepoint of the one that is open. */
  atomically<Result>(work: () => Result, begin = 'BEGIN IMMEDIATE'): Result {
    const nested = this.db.inTransaction;
    this.run(nested ? 'SAVEPOINT retriable' : begin);
    try {
      const result = work();
      this.run(nested ? 'RELEASE retriable' : 'COMMIT');
      return result;
    } catch (error) {
      // Some errors, such as a full disk, have rolled back already.
      if (this.db.inTransaction) this.db.exec(nested ? 'ROLLBACK TO retriable; RELEASE retriable' : 'ROLLBACK');
      throw error;
    }
  }

  private prepared(text: string): Statement {
    let statement = this.statements.get(text);
    if (!statement) {
      // The app's connection may default to BigInt.
      statement = this.db.prepare(expand(text, this.namespace)).safeIntegers(false);
      if (statement.reader) statement.raw();
      this.statements.set(text, statement);
    }
    return statement;
  }
}
