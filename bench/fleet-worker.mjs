import { monitorEventLoopDelay } from 'node:perf_hooks';

const shape = JSON.parse(process.argv[2]);
const { open } = await import(`./drivers/${shape.driver}.mjs`);
const driver = await open(shape.url, shape);
const loop = monitorEventLoopDelay({ resolution: 1 });
let runs = 0;
let rssMb = 0;

process.on('disconnect', () => process.exit());
process.on('message', async (message) => {
  if (message === 'work') {
    await driver.work(async () => runs++, 100);
    loop.enable();
  }
  rssMb = Math.max(rssMb, process.memoryUsage.rss() / 2 ** 20);
  process.send({ runs, rssMb, loopP99Ms: loop.percentile(99) / 1e6 });
});
process.send('ready');
