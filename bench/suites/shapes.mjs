export const FULL_STORES = ['sqlite', 'postgres', 'redis'];
export const FASTEST_PEER = { sqlite: 'plainjob', postgres: 'graphile-worker', redis: 'bee-queue' };

/** Shapes that every queue can run, beside the store's fastest peer: title, shape, our jobs, the peer's jobs. */
const SHARED = [
  ['20 B payloads', { payloadBytes: 20 }, 200_000, 40_000],
  ['10 KB payloads', { payloadBytes: 10_000 }, 20_000, 10_000],
  ['500 KB payloads', { payloadBytes: 500_000 }, 600, 600],
  ['5 ms handlers', { handlerMs: 5 }, 40_000, 20_000],
  ['500 ms handlers', { handlerMs: 500 }, 600, 600],
  ['2 ms of network delay', { networkDelay: true }, 200_000, 30_000],
];

/** Our own features, beside our plain drain. */
const OWN = [
  ['default retention', { retain: true }],
  ['200 queues', { queues: 200 }],
  ['10 priorities', { priorities: 10 }],
  ['four hooks', { hooks: true }],
  ['a guard', { guard: true }],
  ['request scope', { requestScope: true, jobs: 100_000 }],
  ['100,000 limit keys', { keys: 100_000, jobs: 100_000 }],
];

export async function shapes(bench) {
  for (const store of bench.stores.filter((name) => FULL_STORES.includes(name))) {
    const drain = { store, workload: 'drain', jobs: 200_000 };
    bench.head(store, 'jobs a second', 'beside');
    for (const [title, shape, jobs, peerJobs] of SHARED.filter(([title]) => bench.wanted(title))) {
      if (store === 'sqlite' && shape.networkDelay) continue;
      const driver = FASTEST_PEER[store];
      // plainjob runs one job at a time, so with a slow handler a few are enough.
      const theirJobs = store === 'sqlite' && shape.handlerMs ? 1000 / shape.handlerMs : peerJobs;
      const [ours, theirs] = await bench.compare([
        { ...drain, ...shape, jobs },
        { ...drain, ...shape, driver, jobs: theirJobs },
      ]);
      bench.row(title, bench.show(ours), `${(ours / theirs).toFixed(1)}x ${driver}`);
    }
    const own = OWN.filter(([title]) => bench.wanted(title));
    if (own.length === 0) continue;
    const [plain, ...rates] = await bench.compare([drain, ...own.map(([, shape]) => ({ ...drain, ...shape }))]);
    bench.row('plain', bench.show(plain), '');
    own.forEach(([title], i) =>
      bench.row(title, bench.show(rates[i]), `${Math.round((100 * rates[i]) / plain)}% of plain`),
    );
  }
}
