import { expect, it } from '@jest/globals';
import { BeanstalkAdapter } from 'nestjs-retriable/beanstalk';
import { boot } from '../support/app.js';
import { jobOf } from '../support/job-of.js';
import { describeWith } from '../support/stores.js';
import { latch } from '../support/wait.js';
import { ownServer } from './support.js';

describeWith(['beanstalkd'], 'a worker on beanstalkd', () => {
  it('takes DEADLINE_SOON for an empty tube, and goes on', async () => {
    const [holding, overtaken] = [latch(), latch()];
    const Task = jobOf((first) => (first ? (holding.open(), overtaken.opened) : overtaken.open()));
    // A job with one second to run is always within the server's safety margin.
    const adapter = new BeanstalkAdapter({ url: (await ownServer()).url, timeToRun: '1s' });
    const { jobs, worker, logs } = await boot([Task], { adapter });
    await jobs.enqueue(Task, true);
    await holding.opened;
    await jobs.enqueue(Task, false);
    await overtaken.opened;
    await worker.stop();
    expect(logs.join('\n')).not.toMatch(/job store failed|unavailable|Buried/);
  });
});
