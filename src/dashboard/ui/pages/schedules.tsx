import type { VNode } from 'preact';
import { Card, NONE, Time } from '../parts/basics.js';
import { FleetPage, JOB } from '../parts/fleet-page.js';
import { Table } from '../parts/table.js';

export function SchedulesPage(): VNode {
  return (
    <FleetPage title="Schedules" needs="recurring">
      {({ schedules }) => (
        <Card>
          <Table
            rows={schedules}
            keyOf={({ schedule }) => schedule}
            empty="No live worker has a job with @Recurring."
            columns={[
              JOB,
              { title: 'Cron', cell: ({ cron }) => <code>{cron}</code> },
              { title: 'Time zone', cell: ({ timeZone }) => timeZone },
              { title: 'Last tick', cell: ({ lastAt }) => (lastAt ? <Time at={lastAt} /> : NONE) },
              { title: 'Next tick', cell: ({ nextAt }) => <Time at={nextAt} /> },
            ]}
          />
        </Card>
      )}
    </FleetPage>
  );
}
