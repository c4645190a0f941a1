import { takeAll } from '../take-all.js';
import type { Connections, Lane } from './connections.js';

/** The cases of `dispatch` in entry.sql. */
export type Action = 'exchange' | 'enqueue' | 'heartbeat' | 'change' | 'configure' | 'page' | 'tally' | 'inspect';

/** Calls the routines of one schema, each in one round trip and a transaction of its own. */
export class Routines {
  private readonly statement: { text: string; name?: string };

  constructor(
    readonly connections: Connections,
    readonly schema: string,
    pooled: boolean,
  ) {
    // A pooler may not keep prepared statements. The plans that matter are cached in the routines either way.
    this.statement = { text: `call ${schema}.run($1, $2, $3, $4, null)`, name: pooled ? undefined : `run ${schema}` };
  }

  async text(
    lane: Lane,
    action: Action,
    [request, ids = '', data = '']: string[],
    timeoutMs?: number,
  ): Promise<string> {
    const values = [action, request, ids, data];
    const { rows } = await this.connections.use(
      lane,
      (client) => client.query<{ reply: string }>({ ...this.statement, values }),
      timeoutMs,
    );
    return takeAll(rows)[0].reply;
  }

  async json<Reply>(action: Action, request: object): Promise<Reply> {
    return JSON.parse(await this.text('general', action, [JSON.stringify(request)])) as Reply;
  }
}
