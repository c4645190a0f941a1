-- A place in the order of a queue is array[rank, seq].

-- Makes a batch of a queue's scheduled and waiting jobs due. Of those that share a gate, only the first is a head.
create function fire_timers(_queue text, _since bigint, _now bigint, _most integer, out ids text[], out first bigint[])
language plpgsql as $$
begin
  perform from jobs where queue = _queue and wake_at between _since and _now limit 1;
  if not found then
    return;
  end if;
  with due as (
    select ctid, name, key, rank, seq from jobs where queue = _queue and wake_at between _since and _now
    order by wake_at limit _most for update skip locked
  ), fired as (
    update jobs set wake_at = null,
      state = case when key is not null and due.turn > 1 then 'parked' else due_state(key) end
    from (select ctid, row_number() over (partition by name, key order by rank, seq) as turn from due) due
    where jobs.ctid = due.ctid
    returning id, rank, seq
  )
  select array_agg(id), min(array[rank, seq]) into ids, first from fired;
end $$;

-- Which of these names have ready jobs from a place onwards, and the first of those jobs.
create function ready_names(_queue text, _names text[], _from bigint[], out names text[], out first bigint[],
  out first_bytes integer)
language plpgsql stable as $$
begin
  if cardinality(_names) > 4 and _from = '{0,0}' then
    perform from jobs where state = 'ready' and queue = _queue limit 1;
    if not found then
      return;
    end if;
  end if;
  select array_agg(known), min(array[job.rank, job.seq]), min(job.bytes) into names, first, first_bytes
  from unnest(_names) known, lateral (
    select rank, seq, octet_length(payload) as bytes from jobs
    where state = 'ready' and queue = _queue and name = known and (rank, seq) >= (_from[1], _from[2])
    order by rank, seq limit 1
  ) job;
end $$;

-- The place of the first head, followed by the size of its payload.
create function first_head(_queue text, _names text[]) returns bigint[] language plpgsql stable as $$
begin
  perform from jobs where state = 'head' and queue = _queue limit 1;
  if not found then
    return null;
  end if;
  return (
    select min(array[job.rank, job.seq, job.bytes]) from unnest(_names) known, lateral (
      select rank, seq, octet_length(payload) as bytes from jobs where state = 'head' and queue = _queue and name = known
      order by rank, seq limit 1
    ) job);
end $$;

-- Locks the first ready jobs between two places that nobody else has locked.
create function lock_ready(_queue text, _names text[], _from bigint[], _before bigint[], _count integer,
  out tids tid[], out sizes integer[], out bytes bigint)
language plpgsql as $$
declare
  _share integer;
  _round record;
begin
  if cardinality(_names) = 1 then
    select coalesce(array_agg(ctid), '{}'), array_agg(size), coalesce(sum(size), 0) into tids, sizes, bytes from (
      select ctid, octet_length(payload) as size from jobs
      where state = 'ready' and queue = _queue and name = _names[1]
        and (rank, seq) >= (_from[1], _from[2]) and (rank, seq) < (_before[1], _before[2])
      order by rank, seq limit _count for update skip locked
    ) job;
    return;
  end if;

  -- Several names are merged in rounds: read a share of each, and lock in order up to where the first share ran out.
  tids := '{}';
  bytes := 0;
  _share := 2 * _count / greatest(cardinality(_names), 1) + 8;
  while cardinality(tids) < _count loop
    with seen as materialized (
      select job.* from unnest(_names) known, lateral (
        select ctid, rank, seq, row_number() over (order by rank, seq rows unbounded preceding) as turn from jobs
        where state = 'ready' and queue = _queue and name = known
          and (rank, seq) >= (_from[1], _from[2]) and (rank, seq) < (_before[1], _before[2])
        order by rank, seq limit _share
      ) job
    ), edge as materialized (
      select rank, seq from seen where turn = _share order by rank, seq limit 1
    )
    select array_agg(ctid) as tids, array_agg(size) as sizes, coalesce(sum(size), 0) as bytes,
      (select array[rank, seq + 1] from edge) as next
    into _round
    from (
      select job.* from (
        select ctid from seen where coalesce((rank, seq) <= (select rank, seq from edge), true) order by rank, seq
      ) candidate, lateral (
        select ctid, octet_length(payload) as size from jobs
        where ctid = candidate.ctid and state is not distinct from 'ready' for update skip locked
      ) job
      limit _count - cardinality(tids)
    ) locked;
    tids := tids || _round.tids;
    sizes := sizes || _round.sizes;
    bytes := bytes + _round.bytes;
    exit when _round.next is null;
    _from := _round.next;
    _share := least(_share * 2, _count + 8);
  end loop;
end $$;

create function take(_tids tid[], _worker text, _claim bigint) returns void language plpgsql as $$
begin
  update jobs set state = 'running', worker = _worker, claim = _claim, begun = null,
    held_key = case when until_started then null else held_key end
  where ctid = any (_tids);
end $$;
