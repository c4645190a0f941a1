import { expect, it } from '@jest/globals';
import { AfterException, BeforeException, Job, JobAdmin, JobContext, MaxRetry, OnDead } from 'nestjs-retriable';
import { boot } from '../support/app.js';
import { describeStores, FULL_STORES } from '../support/stores.js';
import { until } from '../support/wait.js';
import { untilAborted } from '../testing/support.js';

describeStores(FULL_STORES, 'a run that is cancelled', (store) => {
  /** Runs one job to its end, and gives the hooks that were called. */
  async function hooksHeard(cancelIn: 'perform' | 'before') {
    const heard: string[] = [];
    let started = false;
    @Job()
    @MaxRetry(0)
    class Doomed {
      constructor(private readonly admin: JobAdmin) {}
      async perform(_: unknown, { id, signal }: JobContext) {
        started = true;
        if (cancelIn === 'before') throw new Error('down');
        await Promise.all([untilAborted(signal), this.admin.cancel({ ids: [id] })]);
      }
      @BeforeException() before() {
        heard.push('before');
        return this.admin.cancel({ all: true });
      }
      @OnDead() dead() {
        heard.push('dead');
      }
      @AfterException() after() {
        heard.push('after');
      }
    }
    const { jobs, admin, worker } = await boot([Doomed], {
      ...store.fresh(),
      onFailure: () => heard.push('onFailure'),
    });
    const { id } = await jobs.enqueue(Doomed);
    await until(() => started);
    await worker.stop();
    expect(await admin.get(id)).toMatchObject({ state: 'cancelled', errors: [] });
    return heard;
  }

  it('calls no hook when it fails by its aborted signal', async () => {
    expect(await hooksHeard('perform')).toEqual([]);
  });

  it('tells of no death and no stored failure when it had failed before the cancel', async () => {
    expect(await hooksHeard('before')).toEqual(['before']);
  });
});
