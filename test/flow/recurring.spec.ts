import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import { Cron, CronExpression, ScheduleModule } from '@nestjs/schedule';
import { Recurring } from 'nestjs-retriable';
import { nextTick } from '../../src/job/schedule.js';
import { boot } from '../support/app.js';
import { jobOf } from '../support/job-of.js';
import { describeStores, FULL_STORES } from '../support/stores.js';
import { until } from '../support/wait.js';

const second = (at: Date | number) => Math.floor(+at / 1000);

describeStores(FULL_STORES, '@Recurring', (store) => {
  it('makes one job a tick on three workers, one of all missed ticks, and none once it is changed or removed', async () => {
    const options = store.fresh();
    const ticks: number[] = [];
    const every = (cron: string) =>
      jobOf((payload, job) => payload === 'p' && ticks.push(second(job.enqueuedAt)), Recurring(cron, { payload: 'p' }));
    const Task = every(CronExpression.EVERY_SECOND);
    const apps = await Promise.all([1, 2, 3].map(() => boot([Task], options)));
    await until(() => ticks.length >= 2);
    await Promise.all(apps.map(({ app }) => app.close()));
    expect(new Set(ticks).size).toBe(ticks.length);

    const changed = await boot([every(CronExpression.EVERY_YEAR)], options);
    const removed = await boot([jobOf(() => undefined)], options);
    const changedAt = Date.now();
    await sleep(3100);
    await Promise.all([changed.worker.stop(), removed.worker.stop()]);
    const { jobs: stored } = await changed.admin.find({ name: 'Task' });
    expect(stored.filter((job) => +job.enqueuedAt > changedAt)).toEqual([]);

    const bootedAt = Date.now();
    const { worker, admin } = await boot([Task], options);
    await worker.stop();
    const made = (await admin.count({ name: 'Task' })) - stored.length;
    expect(made).toBeGreaterThanOrEqual(1);
    expect(made).toBeLessThanOrEqual(1 + second(Date.now()) - second(bootedAt));
  });
});

describe('@Recurring', () => {
  it("leaves the app's own @Cron firing once", async () => {
    const fired: number[] = [];
    @Injectable()
    class Own {
      @Cron(CronExpression.EVERY_SECOND) tick() {
        fired.push(Math.round(Date.now() / 1000));
      }
    }
    let ours = 0;
    await boot(
      [Own, jobOf(() => ours++, Recurring(CronExpression.EVERY_SECOND))],
      {},
      { imports: [ScheduleModule.forRoot()] },
    );
    await until(() => fired.length >= 2 && ours >= 1);
    expect(new Set(fired).size).toBe(fired.length);
  });

  it('goes on every hour through the hour that comes twice', () => {
    const from = Date.parse('2027-10-30T22:00Z');
    for (let at = from; at < from + 6 * 3_600_000; at += 900_000) {
      expect(nextTick('*/15 * * * *', 'Europe/Berlin', at + 300)).toBe(at + 900_000);
    }
  });

  it.each([
    ['Europe/Berlin', '2027-03-26T12:00Z'],
    ['Europe/Berlin', '2027-10-29T12:00Z'],
    ['America/New_York', '2027-03-12T12:00Z'],
    ['America/New_York', '2027-11-05T12:00Z'],
    ['Australia/Sydney', '2027-04-02T02:00Z'],
  ])('fires once each night in %s around the change after %s', (timeZone, from) => {
    for (const [cron, lateMs] of [
      ['30 2 * * *', 0],
      ['30 2 * * *', 400],
      ['30 1 * * *', 400],
      ['30 2 * * *', 40 * 60_000],
    ] as const) {
      const days: string[] = [];
      for (let at = Date.parse(from); days.length < 4; at += lateMs) {
        at = nextTick(cron, timeZone, at);
        days.push(new Date(at).toLocaleDateString('sv', { timeZone }));
      }
      expect(days.map((day) => (Date.parse(day) - Date.parse(days[0])) / 86_400_000)).toEqual([0, 1, 2, 3]);
    }
  });
});
