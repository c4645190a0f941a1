import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { number, plural, span } from '../format.js';
import { useOverview, type Overview } from '../overview.js';
import { Badge, Card, Count, Loaded, NONE } from '../parts/basics.js';
import { ChangeButtons } from '../parts/change.js';
import { Chart, type Runs } from '../parts/chart.js';
import { gateLimits, QueueButtons } from '../parts/queue-controls.js';
import { Table } from '../parts/table.js';
import { link, type Params } from '../router.js';

const MINUTE = 60_000;

function Totals({ totals }: Overview): VNode {
  const figures = [
    { title: 'Due', value: totals.due, href: link('jobs', { state: 'pending' }) },
    { title: 'Due later', value: totals.pending - totals.due, href: link('jobs', { state: 'pending' }) },
    { title: 'Running', value: totals.running, href: link('jobs', { state: 'running' }) },
    { title: 'Completed', value: totals.completed, href: link('jobs', { state: 'completed' }) },
    { title: 'Dead', value: totals.dead, href: link('failures'), tone: totals.dead ? 'bad' : undefined },
  ];
  return (
    <div class="figures">
      {figures.map(({ title, value, href, tone }) => (
        <a class="card" href={href}>
          {title} <b class={tone}>{number(value)}</b>
        </a>
      ))}
    </div>
  );
}

function Warnings({ unserved, breakers }: Overview): VNode {
  const stranded = unserved.reduce((sum, { due }) => sum + due, 0);
  return (
    <div class="notices">
      {stranded > 0 && (
        <p class="notice warn">
          No live worker can run {plural(stranded, 'due job')}. <a href={link('workers')}>See which</a>
        </p>
      )}
      {breakers.length > 0 && (
        <p class="notice warn">
          {plural(breakers.length, 'breaker')} tripped. <a href={link('limits')}>See which</a>
        </p>
      )}
    </div>
  );
}

/** Every minute of the window, the quiet ones too. */
function toRuns({ now, runs }: Overview, hours: number): Runs {
  const last = Math.floor(Date.parse(now) / MINUTE) * MINUTE;
  const minutes = Array.from({ length: hours * 60 }, (_, back) => last - back * MINUTE).reverse();
  const byMinute = new Map(runs.map((entry) => [entry[0], entry]));
  const column = (index: 1 | 2): number[] => minutes.map((minute) => byMinute.get(minute)?.[index] ?? 0);
  return [minutes.map((minute) => minute / 1000), column(1), column(2)];
}

function Throughput({ overview, params }: { overview: Overview; params: Params }): VNode {
  const hours = params.hours === '6' ? 6 : 1;
  const runs = useMemo(() => toRuns(overview, hours), [overview, hours]);
  const [, completed, failed] = runs.map((column) => number(column.reduce((sum, count) => sum + count, 0)));
  const summary = `${completed} completed, ${failed} failed`;
  const choose = (name: string) => (event: { currentTarget: HTMLSelectElement }) =>
    location.replace(link('queues', { ...params, [name]: event.currentTarget.value }));
  const controls = (
    <div class="row">
      <span class="muted">{summary}</span>
      <select aria-label="Queue" value={params.queue ?? ''} onChange={choose('queue')}>
        <option value="">All queues</option>
        {overview.queues.map(({ queue }) => (
          <option value={queue}>{queue}</option>
        ))}
      </select>
      <select aria-label="Period" value={hours} onChange={choose('hours')}>
        <option value="1">Last hour</option>
        <option value="6">Last 6 hours</option>
      </select>
    </div>
  );
  return (
    <Card title="Runs per minute" aside={controls}>
      <Chart runs={runs} label={`Runs per minute: ${summary}`} />
    </Card>
  );
}

function Queues({ queues, capabilities }: Overview): VNode {
  const searchable = capabilities.includes('search');
  const count = (queue: string, state: string, value: number): VNode => (
    <Count value={value} href={searchable ? link('jobs', { queue, state }) : undefined} />
  );
  return (
    <Card>
      <Table
        rows={queues}
        keyOf={({ queue }) => queue}
        empty="There are no queues yet."
        columns={[
          {
            title: 'Queue',
            kind: 'text',
            cell: (row) => (
              <div class="row">
                <b>{row.queue}</b>
                {row.paused && <Badge tone="warn">paused</Badge>}
                {gateLimits(row).map((limit) => (
                  <Badge tone="muted">{limit}</Badge>
                ))}
              </div>
            ),
          },
          { title: 'Due', kind: 'number', cell: (row) => count(row.queue, 'pending', row.due) },
          {
            title: 'Longest wait',
            kind: 'number',
            cell: (row) => (row.oldestDueMs ? span(row.oldestDueMs) : NONE),
          },
          { title: 'Due later', kind: 'number', cell: (row) => count(row.queue, 'pending', row.pending - row.due) },
          { title: 'Running', kind: 'number', cell: (row) => count(row.queue, 'running', row.running) },
          { title: 'Completed', kind: 'number', cell: (row) => count(row.queue, 'completed', row.completed) },
          {
            title: 'Dead',
            kind: 'number',
            cell: ({ queue, dead }) => (
              <Count value={dead} tone="bad" href={searchable ? link('failures', { queue }) : undefined} />
            ),
          },
          {
            title: 'Actions',
            kind: 'actions',
            cell: (row) => (
              <div class="row">
                {!searchable && row.dead > 0 && (
                  <ChangeButtons only="replay" filter={{ queue: row.queue, state: 'dead' }} />
                )}
                <QueueButtons queue={row} />
              </div>
            ),
          },
        ]}
      />
    </Card>
  );
}

export function QueuesPage({ params }: { params: Params }): VNode {
  return (
    <>
      <h1>Queues</h1>
      <Loaded from={useOverview()}>
        {(overview) => (
          <>
            <Warnings {...overview} />
            <Totals {...overview} />
            {overview.capabilities.includes('recovery') && <Throughput overview={overview} params={params} />}
            <Queues {...overview} />
          </>
        )}
      </Loaded>
    </>
  );
}
