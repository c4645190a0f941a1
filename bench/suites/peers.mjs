import { writeFileSync } from 'node:fs';
import { chartOf } from './chart.mjs';

/** Store → peer → workload → the ratio aimed at. A workload that a peer cannot run is left out. */
const TARGETS = {
  sqlite: { plainjob: { serial: 0, callers: 3, bulk: 0, drain: 10, drain10: 10, wake: 0 } },
  postgres: {
    'graphile-worker': { serial: 0, callers: 0, bulk: 2, drain: 2, drain10: 2, wake: 0 },
    'pg-boss': { serial: 2, callers: 10, bulk: 0, drain: 0, drain10: 0, storm: 2, wake: 0 },
  },
  redis: {
    bullmq: { serial: 1.3, callers: 0, bulk: 0, drain: 5, drain10: 0, storm: 5, wake: 0 },
    'bee-queue': { serial: 0, callers: 1.5, bulk: 2, drain: 3, drain10: 2, storm: 2, wake: 0 },
  },
  beanstalk: { jackd: { serial: 0, callers: 0, bulk: 0, drain: 2, drain10: 0, storm: 0, wake: 0 } },
};

const WORKLOADS = ['serial', 'callers', 'bulk', 'drain', 'drain10', 'storm', 'wake'];
const SHARES = { drain: 1, drain10: 0.5, storm: 0.25 };
const DRAINED = { retriable: 200_000, 'graphile-worker': 100_000, 'pg-boss': 20_000, plainjob: 20_000 };

/** Enqueues are the same in number for every driver, unless a peer would take minutes. Drains last a second or more. */
function jobsFor(driver, store, workload) {
  if (workload === 'wake') return driver === 'plainjob' ? 3 : 100;
  if (workload === 'serial') return store === 'postgres' ? 3000 : 10_000;
  if (workload === 'callers' && store === 'postgres' && driver !== 'retriable') return 3000;
  if (workload === 'callers' || workload === 'bulk') return 100_000;
  return (store === 'beanstalk' ? 100_000 : (DRAINED[driver] ?? 50_000)) * SHARES[workload];
}

function against(bench, workload, ours, theirs, target) {
  if (workload === 'wake') return `${bench.show(theirs)}`;
  const verdict = target ? ` (${ours / theirs >= target ? 'meets' : 'misses'} ${target}x)` : '';
  return `${bench.show(theirs)}: **${(ours / theirs).toFixed(1)}x**${verdict}`;
}

export async function peers(bench) {
  const drains = [];
  for (const store of bench.stores) {
    const names = Object.keys(TARGETS[store]);
    bench.head(store, 'nestjs-retriable', ...names);
    for (const workload of WORKLOADS.filter(bench.wanted)) {
      const drivers = ['retriable', ...names.filter((name) => workload in TARGETS[store][name])];
      const figures = await bench.compare(
        drivers.map((driver) => ({ driver, store, workload, jobs: jobsFor(driver, store, workload) })),
      );
      const cell = (name) =>
        drivers.includes(name)
          ? against(bench, workload, figures[0], figures[drivers.indexOf(name)], TARGETS[store][name][workload])
          : '';
      bench.row(workload, bench.show(figures[0]), ...names.map(cell));
      if (workload === 'drain')
        drains.push({ store, bars: drivers.map((driver, i) => ({ driver, rate: figures[i] })) });
    }
  }
  if (bench.stores.includes('redis') && bench.wanted('drain')) {
    const shape = { store: 'redis', workload: 'drain', jobs: 40_000 };
    const [ours, plain] = await bench.compare([
      { ...shape, scheme: 'bullmq+' },
      { ...shape, driver: 'bullmq' },
    ]);
    bench.head('BullMQ queues', 'BullMqAdapter', 'bullmq');
    bench.row('drain', bench.show(ours), against(bench, 'drain', ours, plain, 0.9));
  }
  if (bench.chart) writeFileSync(bench.chart, chartOf(drains));
}
