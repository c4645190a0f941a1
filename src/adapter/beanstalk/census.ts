import { whereAvailable, type Fleet } from './fleet.js';
import type { Format, Place } from './format.js';
import { isTubeName, parseList, parseStats, type Stats } from './protocol.js';
import type { Server } from './server.js';

/** How many jobs of one queue and name are in each state. */
export type TubeCounts = Place & Record<'pending' | 'running' | 'dead' | 'due', number> & { paused: boolean };

/** The statistics of each wanted tube, on each server that answers. */
export async function census(
  fleet: Fleet,
  wanted: (tube: string) => unknown,
): Promise<{ server: Server; stats: Stats }[]> {
  const rows = await whereAvailable(await fleet.up(), async (server) => {
    const connection = server.shared();
    const [list] = await connection.send(['list-tubes']);
    const tubes = parseList(list).filter((tube) => isTubeName(tube) && wanted(tube));
    const replies = await connection.send(tubes.map((tube) => `stats-tube ${tube}`));
    return replies
      .map(parseStats)
      .filter((stats) => stats !== undefined)
      .map((stats) => ({ server, stats }));
  });
  return rows.flat();
}

/** One row for each queue and name, summed over the servers that are up. */
export async function countTubes(fleet: Fleet, format: Format): Promise<TubeCounts[]> {
  const rows = new Map<string, TubeCounts>();
  for (const { stats } of await census(fleet, (tube) => format.placeOf(tube))) {
    const place = format.placeOf(stats.name)!;
    const key = `${place.queue}\n${place.name}`;
    const row = rows.get(key) ?? { ...place, pending: 0, running: 0, dead: 0, due: 0, paused: true };
    const count = (state: string): number => Number(stats[`current-jobs-${state}`]);
    row.due += count('ready');
    row.pending += count('ready') + count('delayed');
    row.running += count('reserved');
    row.dead += count('buried');
    row.paused &&= stats.pause !== '0';
    rows.set(key, row);
  }
  return [...rows.values()];
}
