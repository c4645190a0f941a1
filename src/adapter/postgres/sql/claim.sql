-- Offers the first _window heads of a queue, and the jobs parked behind them, to their gates. Picks the jobs that are
-- among the next _slots, counts the ungated ones that are too, and parks the heads of gates that are then full.
-- The caller holds the gate lock, claims the jobs, and then advances the lines.
create function admit(_queue text, _names text[], _ready_names text[], _from bigint[], _slots integer, _window integer,
  _limits jsonb, _now bigint, out tids tid[], out ungated integer, out names text[], out keys text[])
language plpgsql as $$
declare
  _refused tid[];
begin
  with met as materialized (
    select head.* from unnest(_names) known, lateral (
      select ctid, name, key, rank, seq from jobs where state = 'head' and queue = _queue and name = known
      order by rank, seq limit _window
    ) head
    order by rank, seq limit _window
  ), line as (
    select gate.name, gate.key, space.room, job.*
    from (
      select name, key, array_agg(ctid) as tids, array_agg(rank) as ranks, array_agg(seq) as seqs
      from met group by name, key
    ) gate, gate_room(gate.name, gate.key, _limits->gate.name, _now) space, lateral (
      select *, row_number() over (order by rank, seq) <= space.room as fits from (
        select *, true as is_head from unnest(gate.tids, gate.ranks, gate.seqs) as head (tid, rank, seq)
        union all (
          select ctid, rank, seq, false from jobs
          where state = 'parked' and name = gate.name and key = gate.key and queue = _queue
          order by rank, seq limit least(space.room, _slots))
      ) both_kinds
    ) job
    union all
    select null, null, null, job.*, false, true from unnest(_ready_names) known, lateral (
      select ctid, rank, seq from jobs
      where state = 'ready' and queue = _queue and name = known and (rank, seq) >= (_from[1], _from[2])
      order by rank, seq limit _slots
    ) job
  ), judged as materialized (
    -- Past the end of a full window there may be heads that come first.
    select *, count(*) filter (where chosen) over (partition by name, key) as claims from (
      select *, fits and count(*) filter (where fits) over (order by rank, seq) <= _slots
        and coalesce((rank, seq) <= (select rank, seq from met order by rank, seq offset _window - 1), true) as chosen
      from line
    ) ranked
  ), touched as materialized (
    select distinct name, key, claims from judged where name is not null and (claims > 0 or room = 0)
  ), spent as (
    insert into gates as gate (name, key, rate_log, expires_at)
    select name, key, array[_now + per, claims], _now + per
    from touched, cast(_limits->name->'rate'->>'perMs' as bigint) per
    where claims > 0 and per is not null
    on conflict (name, key) do update set expires_at = greatest(gate.expires_at, excluded.expires_at),
      rate_log = rate_spend(gate.rate_log, _limits->gate.name->'rate', _now, excluded.rate_log[2])
  )
  select picked.*, lines.* into tids, ungated, _refused, names, keys
  from (
    select coalesce(array_agg(tid) filter (where chosen and name is not null), '{}'),
      count(*) filter (where chosen and name is null),
      array_agg(tid) filter (where is_head and not chosen and claims = room)
    from judged
  ) picked, (select array_agg(name), array_agg(key) from touched) lines;

  if _refused is not null then
    update jobs set state = 'parked' where ctid = any (_refused);
  end if;
end $$;

-- Serves one want. `stirred` are jobs that it made claimable, and `mark` is where the next claim may start to look.
-- `budget` is the bytes of payload left for claiming ahead, and free slots may take _overdraft more.
create function claim(_want jsonb, _worker text, _claim bigint, _names text[], _limits jsonb, _overdraft bigint,
  inout budget bigint, inout now bigint, out due_at bigint, out stirred text[], out mark jsonb)
language plpgsql as $$
declare
  _batch constant integer := 1000;
  _end constant bigint[] := array[never(), 0];
  _queue text := _want->>'queue';
  _slots integer := (_want->>'slots')::integer;
  _total integer := _slots + (_want->>'ahead')::integer;
  _from bigint[] := coalesce((_want->>'from')::bigint[], '{0,0}');
  _since bigint := coalesce((_want->>'since')::bigint, 0);
  _count integer := 0;
  _window integer;
  _widen boolean := false;
  _met integer := 0;
  _ask integer;
  _keep integer;
  _gate queues;
  _head bigint[];
  _started timestamptz;
  _pages bigint;
  _fired_at bigint;
  _fired record;
  _ready record;
  _space record;
  _locked record;
  _admitted record;
begin
  select * into _gate from queues where queue = _queue;
  if _gate.paused then
    return;
  elsif found then
    perform lock_gates();
    now := clock();
    select * into _gate from queues where queue = _queue;
    _space := queue_room(_gate, now);
    _slots := least(_slots, _space.room);
    _total := _slots;
  end if;

  _started := clock_timestamp();
  _pages := index_pages_read();
  _fired_at := now;
  _fired := fire_timers(_queue, _since, now, _batch);
  stirred := _fired.ids;
  _from := least(_from, _fired.first);
  _ready := ready_names(_queue, _names, _from);
  mark := jsonb_build_object(
    'from', _ready.first::text,
    'since', case when cardinality(stirred) = _batch then _since else now - 1000 end,
    'searchMs', case
      when index_pages_read() - _pages > 64 + 4 * cardinality(_names) + 5 * coalesce(cardinality(stirred), 0)
      then ms_since(_started) else 0 end);
  _from := coalesce(_ready.first, _from);

  while _count < _total and (_count < _slots or budget > 0) loop
    if budget <= -_overdraft then
      due_at := now;
      exit;
    end if;
    _head := first_head(_queue, _names);

    if _ready.first < coalesce(_head, _end) then
      -- Jobs that are locked but not taken are hidden from other workers, so guess how many the budget allows.
      _ask := least(_total - _count, (budget + _overdraft) / greatest(_ready.first_bytes, 1) + 1,
        greatest(_slots - _count, budget / greatest(_ready.first_bytes, 1) + 1));
      _locked := lock_ready(_queue, _ready.names, _from, coalesce(_head, _end), _ask);
      _keep := cardinality(_locked.tids);
      if _locked.bytes > budget then
        select count(*), coalesce(sum(size), 0) into _keep, _locked.bytes from (
          select turn, size, sum(size) over (order by turn) - size as before
          from unnest(_locked.sizes) with ordinality as job (size, turn)
        ) job where before < budget + case when turn <= _slots - _count then _overdraft else 0 end;
        if _keep < cardinality(_locked.tids) then
          perform announce_ready(array[_queue]);
        end if;
      end if;
      if _keep > 0 then
        perform take(_locked.tids[:_keep], _worker, _claim);
        budget := budget - _locked.bytes;
        _count := _count + _keep;
      end if;
      continue when _keep = _ask or budget <= -_overdraft;
    end if;

    exit when _head is null or _count >= _slots;
    if _met >= 4 * _batch then
      due_at := now;
      exit;
    elsif _window is null then
      perform lock_gates();
      now := clock();
    end if;
    -- The window widens while it holds jobs that only have to be parked.
    _ask := least(_slots - _count, 256, (budget + _overdraft) / greatest(_head[3], 1) + 1);
    _window := case when _widen then least(_window * 4 + 8, 2 * _batch) else _ask end;
    _met := _met + _window;
    _admitted := admit(_queue, _names, _ready.names, greatest(_from, _head), _ask, _window, _limits, now);
    if _admitted.ungated > 0 then
      _locked := lock_ready(_queue, _ready.names, _from, _end, _admitted.ungated);
      _admitted.tids := _admitted.tids || _locked.tids;
    end if;
    budget := budget - (select coalesce(sum(octet_length(payload)), 0) from jobs where ctid = any (_admitted.tids));
    perform take(_admitted.tids, _worker, _claim);
    _count := _count + cardinality(_admitted.tids);
    _widen := cardinality(_admitted.tids) < _ask;
    stirred := stirred || advance_lines(_admitted.names, _admitted.keys, _queue, _limits, now);
  end loop;

  if _gate.rate is not null then
    if _count > 0 then
      _gate.rate_log := rate_spend(_gate.rate_log, _gate.rate, now, _count);
      update queues set rate_log = _gate.rate_log where queue = _queue;
    end if;
    due_at := least(due_at, (rate_room(_gate.rate_log, _gate.rate, now)).opens_at);
  end if;
  if _count < (_want->>'slots')::integer + (_want->>'ahead')::integer then
    due_at := least(due_at, case when cardinality(_fired.ids) = _batch then now end, (
      select wake_at from jobs where queue = _queue and wake_at > _fired_at and wake_at < never()
      order by wake_at limit 1));
  else
    due_at := null;
  end if;
end $$;
