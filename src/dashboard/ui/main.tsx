import { render, type VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { OverviewContext, useOverviewSource } from './overview.js';
import { FailuresPage } from './pages/failures.js';
import { JobPage } from './pages/job.js';
import { LimitsPage } from './pages/limits.js';
import { QueuesPage } from './pages/queues.js';
import { SchedulesPage } from './pages/schedules.js';
import { SearchPage } from './pages/search.js';
import { WorkersPage } from './pages/workers.js';
import { Badge } from './parts/basics.js';
import { ChangeProvider } from './parts/change.js';
import { ThemePicker } from './parts/theme.js';
import { link, useRoute, type Params } from './router.js';
import './styles/base.css';
import './styles/layout.css';
import './styles/parts.css';

const PAGES: { page: string; title: string; View: (props: { params: Params }) => VNode; under?: string }[] = [
  { page: 'queues', title: 'Queues', View: QueuesPage },
  { page: 'failures', title: 'Failures', View: FailuresPage },
  { page: 'jobs', title: 'Jobs', View: SearchPage },
  { page: 'job', title: 'Job', View: JobPage, under: 'jobs' },
  { page: 'workers', title: 'Workers', View: WorkersPage },
  { page: 'limits', title: 'Limits', View: LimitsPage },
  { page: 'schedules', title: 'Schedules', View: SchedulesPage },
];

function App(): VNode {
  const route = useRoute();
  const { page, title, View, under = page } = PAGES.find((one) => one.page === route.page) ?? PAGES[0];
  const overview = useOverviewSource(page === 'queues' ? route.params.queue : undefined);
  const main = useRef<HTMLElement>(null);

  useEffect(() => {
    document.title = `${title} · Retriable`;
    scrollTo(0, 0);
    // The link that was followed may be gone, and the keyboard's place with it.
    if (location.hash && document.activeElement === document.body) main.current?.focus({ preventScroll: true });
  }, [route.hash]);

  return (
    <OverviewContext.Provider value={overview}>
      <header class="top">
        <div>
          <b>Retriable</b>
          <nav aria-label="Pages">
            {PAGES.filter((one) => !one.under).map((one) => (
              <a href={link(one.page)} aria-current={one.page === under ? 'page' : undefined}>
                {one.title}
              </a>
            ))}
          </nav>
          <div class="row">
            {overview.data?.readOnly && <Badge tone="warn">read-only</Badge>}
            <span class="muted">{overview.data?.adapter}</span>
            <ThemePicker />
          </div>
        </div>
      </header>
      <main ref={main} tabIndex={-1} class="stack">
        <ChangeProvider>
          <View key={page} params={route.params} />
        </ChangeProvider>
      </main>
    </OverviewContext.Provider>
  );
}

render(<App />, document.body.appendChild(document.createElement('div')));
