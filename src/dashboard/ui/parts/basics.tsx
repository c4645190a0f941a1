import type { ComponentChildren, VNode } from 'preact';
import type { JobState } from '../../../job/record.js';
import type { Reading } from '../api.js';
import { dateTime, distance, number } from '../format.js';
import { storeNow } from '../overview.js';

export type Tone = 'good' | 'warn' | 'bad' | 'accent' | 'muted';

export const STATE_TONES: Record<JobState, Tone> = {
  pending: 'warn',
  running: 'accent',
  completed: 'good',
  dead: 'bad',
  cancelled: 'muted',
};

export const NONE = <span class="muted">–</span>;

export function Badge({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function StateBadge({ state }: { state: JobState }): VNode {
  return <Badge tone={STATE_TONES[state]}>{state}</Badge>;
}

export function Time({ at }: { at: string | number }): VNode {
  const date = new Date(at);
  return (
    <time dateTime={date.toISOString()} title={dateTime(at)}>
      {distance(date.getTime() - storeNow())}
    </time>
  );
}

/** A count that leads to its jobs. Zero recedes. */
export function Count({ value, href, tone }: { value: number; href?: string; tone?: Tone }): VNode {
  if (value === 0) return <span class="muted">0</span>;
  return (
    <a href={href} class={tone}>
      {number(value)}
    </a>
  );
}

export function Card(props: { title?: string; aside?: ComponentChildren; children: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={props.title}>
      {props.title && (
        <header class="row spread">
          <h2>{props.title}</h2>
          {props.aside}
        </header>
      )}
      {props.children}
    </section>
  );
}

export function Problem({ message }: { message?: string }): VNode | null {
  if (!message) return null;
  return (
    <p class="notice bad" role="alert">
      {message}
    </p>
  );
}

export function Field(props: { label: string; wide?: boolean; children: ComponentChildren }): VNode {
  return (
    <label class={props.wide ? 'field wide' : 'field'}>
      <span>{props.label}</span>
      {props.children}
    </label>
  );
}

/** Names and values. One with no value is left out. */
export function Facts({ of }: { of: Record<string, ComponentChildren> }): VNode {
  const known = Object.entries(of).filter(([, value]) => value !== undefined && value !== false && value !== '');
  return <dl class="facts">{known.flatMap(([name, value]) => [<dt>{name}</dt>, <dd>{value}</dd>])}</dl>;
}

/** Shows what was read. When a refresh fails the last answer stays, under the error. */
export function Loaded<Data>(props: { from: Reading<Data>; children: (data: Data) => ComponentChildren }): VNode {
  const { data, error } = props.from;
  return (
    <>
      <Problem message={error && data !== undefined ? `${error} What follows may be out of date.` : error} />
      {data === undefined ? !error && <p class="empty">Loading…</p> : props.children(data)}
    </>
  );
}
