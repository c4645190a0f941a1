import { FASTEST_PEER, FULL_STORES } from './shapes.mjs';

async function report(bench, cases, stores = FULL_STORES) {
  bench.head('store', 'case', 'figures');
  for (const store of bench.stores.filter((name) => stores.includes(name))) {
    for (const [title, shape] of Object.entries(cases).filter(([title]) => bench.wanted(title))) {
      const driver = shape.peer ? FASTEST_PEER[store] : 'retriable';
      const figures = Object.entries(await bench.measure({ store, driver, jobs: 200_000, ...shape }));
      bench.row(store, title, figures.map(([name, value]) => `${name} ${bench.show(value)}`).join(', '));
    }
  }
}

export const limits = (bench) =>
  report(bench, {
    '1 process': { workload: 'fleet', workers: 1, jobs: 400_000 },
    '2 processes': { workload: 'fleet', workers: 2, jobs: 400_000 },
    '4 processes': { workload: 'fleet', workers: 4, jobs: 400_000 },
    '1 process, 500 KB payloads': { workload: 'fleet', workers: 1, jobs: 600, payloadBytes: 500_000 },
    'the fastest peer': { workload: 'fleet', workers: 1, jobs: 100_000, peer: true },
    'the fastest peer, 500 KB payloads': {
      workload: 'fleet',
      workers: 1,
      jobs: 600,
      payloadBytes: 500_000,
      peer: true,
    },
    'jobs turn slow': { workload: 'share' },
    idle: { workload: 'idle' },
  });

export const scale = (bench) =>
  report(bench, {
    'a million behind one key': { workload: 'saturated', keys: 1 },
    'a million dead and a million scheduled': { workload: 'crowded' },
  });

export const aged = (bench) =>
  report(bench, { 'ten minutes of churn': { workload: 'aged', churnMinutes: 10 } }, ['postgres']);
