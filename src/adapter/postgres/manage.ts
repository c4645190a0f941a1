import { ConfigurationError } from '../../policy/errors.js';
import type { Change, Page, Selection, StoredJob } from '../contract/managing.js';
import { isFinished } from '../selection.js';
import type { Routines } from './routines.js';

const COLUMNS = `id, name, queue, priority, payload, meta, key, attempts, losses, enqueued_at as "enqueuedAt",
  first_due_at as "firstDueAt", history, steps, run_at as "runAt", finished_at as "finishedAt", batch,
  unique_key as "unique", result, progress, last_error as "lastError", error_group as "group", worker`;

export async function getJobs({ connections, schema }: Routines, ids: readonly string[]): Promise<StoredJob[]> {
  // As JSON text, so that the type parsers of the app's pool play no part.
  const rows = await connections.query<{ job: string }>(
    'general',
    `select json_strip_nulls(to_json(job))::text as job
    from (select ${COLUMNS}, ${schema}.public_state(state) as state from ${schema}.jobs where id = any ($1)) job`,
    [ids],
  );
  return rows.map(({ job }) => JSON.parse(job) as StoredJob);
}

export async function queryJobs(
  routines: Routines,
  selection: Selection,
  limit: number,
  cursor?: string,
): Promise<Page> {
  if (isFinished(selection.state) && cursor !== undefined && !/^\{\d{1,18},\d{1,18}\}$/.test(cursor)) {
    throw new ConfigurationError('The cursor is not one that this search gave. Start again without it.');
  }
  const page = await routines.json<{ ids: string[] | null; after: string | null }>('page', {
    selection,
    limit,
    after: cursor,
  });
  const ids = page.ids ?? [];
  // Jobs are read apart from their ids, since a page of them could be longer than one reply may be.
  const byId = new Map((ids.length > 0 ? await getJobs(routines, ids) : []).map((job) => [job.id, job]));
  const jobs = ids.flatMap((id) => byId.get(id) ?? []).filter((job) => job.state === selection.state);
  return page.after === null ? { jobs } : { jobs, cursor: page.after };
}

export function applyChanges(routines: Routines, changes: readonly Change[]): Promise<string[]> {
  const runs: object[][] = [];
  const ids = new Set<string>();
  changes.forEach((change, index) => {
    if (change.type !== changes[index - 1]?.type || ids.has(change.id)) {
      runs.push([]);
      ids.clear();
    }
    ids.add(change.id);
    runs.at(-1)!.push(change);
  });
  // Changes to finished jobs need not hold up the workers.
  const alone = changes.some((change) => !('from' in change) || !isFinished(change.from));
  return routines.json('change', { runs, alone });
}
