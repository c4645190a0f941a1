import { expect, it } from '@jest/globals';
import { Redis } from 'ioredis';
import { EnqueueError } from 'nestjs-retriable';
import { boot } from '../support/app.js';
import { jobOf } from '../support/job-of.js';
import { startRedis } from '../support/servers.js';
import { describeWith } from '../support/stores.js';

describeWith(['redis-server'], 'an enqueueMany on BullMQ', () => {
  it('says which jobs were stored when Redis fills up under it', async () => {
    const server = await startRedis(['--maxmemory', '8mb']);
    try {
      const Task = jobOf(() => 1);
      const { app, jobs } = await boot([Task], { adapter: `bullmq+${server.url}`, worker: false });
      const payloads = Array.from({ length: 6_000 }, (_, index) => ({ index, filler: 'x'.repeat(2_000) }));
      const error = await jobs.enqueueMany(Task, payloads).catch((thrown) => thrown);
      await app.close();

      expect(error).toBeInstanceOf(EnqueueError);
      const { stored } = error as EnqueueError;
      expect(stored.length).toBeGreaterThan(0);
      expect(stored.length).toBeLessThan(payloads.length);
      const redis = new Redis(server.url);
      const last = stored.at(-1)!;
      const data = await redis.hget(`bull:default:${last.id.split(':').at(-1)}`, 'data').finally(() => redis.quit());
      expect(data).toContain(`"index":${last.index},`);
    } finally {
      await server.dispose();
    }
  });
});
