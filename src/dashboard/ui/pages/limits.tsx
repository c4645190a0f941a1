import type { VNode } from 'preact';
import { number, plural, span } from '../format.js';
import { Card, NONE, Time } from '../parts/basics.js';
import { FleetPage, JOB } from '../parts/fleet-page.js';
import { gateLimits, QueueButtons } from '../parts/queue-controls.js';
import { Table } from '../parts/table.js';
import { link } from '../router.js';

export function LimitsPage(): VNode {
  return (
    <FleetPage title="Limits" needs="limits">
      {({ breakers, limits, queues, now }) => (
        <>
          <Card title="Tripped breakers">
            <Table
              rows={breakers}
              keyOf={({ name, key }) => `${name}\n${key}`}
              empty="No breaker has tripped."
              columns={[
                JOB,
                {
                  title: 'Key',
                  kind: 'text',
                  cell: ({ name, key }) => (key ? <a href={link('jobs', { name, key })}>{key}</a> : NONE),
                },
                { title: 'Failures in a row', kind: 'number', cell: ({ failures }) => number(failures) },
                {
                  title: 'Next probe',
                  cell: ({ shutUntil }) => (shutUntil > now ? <Time at={shutUntil} /> : 'with the next job'),
                },
              ]}
            />
          </Card>
          <Card title="Job limits">
            <Table
              rows={limits}
              keyOf={({ name }) => name}
              empty="No live worker has a job with @JobLimit."
              columns={[
                JOB,
                { title: 'Limit for each key', kind: 'text', cell: (gate) => gateLimits(gate).join(', ') || NONE },
                {
                  title: 'Breaker',
                  kind: 'text',
                  cell: ({ breaker }) =>
                    breaker
                      ? `waits ${span(breaker.cooldownsMs[0])} after ${plural(breaker.failures, 'failure')}`
                      : NONE,
                },
              ]}
            />
          </Card>
          <Card title="Queue limits">
            <Table
              rows={queues}
              keyOf={({ queue }) => queue}
              empty="There are no queues yet."
              columns={[
                { title: 'Queue', kind: 'text', cell: ({ queue }) => <b>{queue}</b> },
                {
                  title: 'Limit',
                  kind: 'text',
                  cell: (gate) => [...(gate.paused ? ['paused'] : []), ...gateLimits(gate)].join(', ') || NONE,
                },
                {
                  title: 'Actions',
                  kind: 'actions',
                  cell: (queue) => (
                    <div class="row">
                      <QueueButtons queue={queue} />
                    </div>
                  ),
                },
              ]}
            />
          </Card>
        </>
      )}
    </FleetPage>
  );
}
