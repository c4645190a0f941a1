import type { VNode } from 'preact';
import { number, plural, span } from '../format.js';
import { Badge, Card, Count, NONE, Time } from '../parts/basics.js';
import { FleetPage, JOB } from '../parts/fleet-page.js';
import { Table } from '../parts/table.js';
import { link } from '../router.js';

export function WorkersPage(): VNode {
  return (
    <FleetPage title="Workers" needs="recovery">
      {({ workers, unserved }) => (
        <>
          <Card>
            <Table
              rows={workers}
              keyOf={({ id }) => id}
              empty="No worker has been heard from in the last minute."
              columns={[
                {
                  title: 'Worker',
                  kind: 'text',
                  cell: ({ host, pid, id, names }) => (
                    <>
                      <b>{host}</b> <span class="muted">pid {pid}</span>
                      <details>
                        <summary>Knows {plural(names.length, 'job')}</summary>
                        {names.join(', ')} <code class="muted clamp">{id}</code>
                      </details>
                    </>
                  ),
                },
                {
                  title: 'Queues and slots',
                  kind: 'text',
                  cell: ({ queues }) =>
                    Object.entries(queues)
                      .map(([queue, slots]) => `${queue} ×${slots}`)
                      .join(', ') || NONE,
                },
                { title: 'Holds', kind: 'number', cell: ({ running }) => number(running) },
                { title: 'Started', cell: ({ startedAt }) => <Time at={startedAt} /> },
                {
                  title: 'Heartbeat',
                  cell: ({ silent, beatAt }) =>
                    silent ? (
                      <Badge tone="bad">
                        last <Time at={beatAt} />
                      </Badge>
                    ) : (
                      <Badge tone="good">live</Badge>
                    ),
                },
              ]}
            />
          </Card>
          {unserved.length > 0 && (
            <Card title="Due jobs that no live worker can run">
              <Table
                rows={unserved}
                keyOf={({ name, queue }) => `${name}\n${queue}`}
                columns={[
                  JOB,
                  { title: 'Queue', kind: 'text', cell: ({ queue }) => queue },
                  {
                    title: 'Due',
                    kind: 'number',
                    cell: ({ name, queue, due }) => (
                      <Count value={due} href={link('jobs', { name, queue, state: 'pending' })} />
                    ),
                  },
                  { title: 'Longest wait', kind: 'number', cell: ({ oldestDueMs }) => span(oldestDueMs) },
                ]}
              />
            </Card>
          )}
        </>
      )}
    </FleetPage>
  );
}
