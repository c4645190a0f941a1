import type { ComponentChildren, VNode } from 'preact';
import type { Capability } from '../../../adapter/capability.js';
import { useOverview, type Overview } from '../overview.js';
import { link } from '../router.js';
import { Loaded } from './basics.js';
import type { Column } from './table.js';

export const JOB: Column<{ name: string }> = {
  title: 'Job',
  kind: 'text',
  cell: ({ name }) => <a href={link('jobs', { name })}>{name}</a>,
};

/** A page that shows part of the overview, if the adapter keeps it. */
export function FleetPage(props: {
  title: string;
  needs: Capability;
  children: (data: Overview) => ComponentChildren;
}): VNode {
  return (
    <>
      <h1>{props.title}</h1>
      <Loaded from={useOverview()}>
        {(overview) =>
          overview.capabilities.includes(props.needs) ? (
            props.children(overview)
          ) : (
            <p class="card empty">
              The {overview.adapter} adapter keeps no record of {props.title.toLowerCase()}.
            </p>
          )
        }
      </Loaded>
    </>
  );
}
