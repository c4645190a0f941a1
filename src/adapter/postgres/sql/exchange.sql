-- Completes the ungated jobs of one claim that have no result. The rest come back as outcomes for `settle`.
create function complete(_group jsonb, _worker text, _now bigint) returns jsonb language plpgsql as $$
declare
  _ids text[] := string_to_array(_group->>'ids', E'\x1f');
  _claim bigint := (_group->>'claim')::bigint;
  _done text[];
  _rows tid[];
begin
  if cardinality(_ids) < 64 then
    _rows := array(
      select ctid from jobs
      where id = any (_ids) and claim = _claim and worker is not distinct from _worker and key is null);
  else
    -- One walk along a claim costs less than a search for each of many ids.
    _rows := array(
      select ctid from jobs where worker = _worker and claim = _claim and key is null
        and (id in (select unnest(_ids))) is true);
  end if;
  if (_group->>'keep')::boolean then
    with done as (
      update jobs set state = 'completed', finished_at = _now, attempts = attempts + 1, worker = null, claim = null,
        held_key = null
      where ctid = any (_rows) and claim = _claim and worker is not distinct from _worker
      returning id
    )
    select array_agg(id) into _done from done;
  else
    with done as (
      delete from jobs
      where ctid = any (_rows) and claim = _claim and worker is not distinct from _worker
      returning id
    )
    select array_agg(id) into _done from done;
  end if;
  if cardinality(_done) = cardinality(_ids) then
    return '[]';
  end if;
  return (
    select jsonb_agg(jsonb_build_object('type', 'completed', 'id', id, 'claim', _claim, 'keep', _group->'keep', 'at', at))
    from unnest(_ids, (_group->>'at')::integer[]) as listed (id, at)
    where id not in (select unnest(_done)));
end $$;

-- Records outcomes of any kind. Gives the positions of those that applied, and the jobs that their gates woke.
create function settle(_outcomes jsonb, _worker text, _limits jsonb, _now bigint, _memory bigint,
  out applied integer[], out stirred text[])
language plpgsql as $$
declare
  _released text[];
  _names text[];
  _keys text[];
  _failed boolean[];
begin
  with outcome as materialized (
    select *, case when type = 'retry' or "delayMs" > 0 then _now + "delayMs" end as due_at,
      type in ('retry', 'release') as again, type = 'completed' and not keep as drop
    from jsonb_to_recordset(_outcomes) as listed (
      at integer, id text, claim bigint, type text, keep boolean, result text, attempts integer, "delayMs" bigint,
      "tripsBreaker" boolean, history text, "lastError" text, "group" text, gate jsonb, steps text, progress text,
      begun boolean)
  ), dropped as (
    delete from jobs job using outcome o
    where o.drop and job.id = any (array[o.id]) and job.claim = o.claim and job.worker is not distinct from _worker
    returning o.at, o.type, job.queue, array[job.name, job.key] as gate, false as failed
  ), changed as (
    update jobs job set
      state = case
        when not o.again then replace(o.type, 'checkpoint', 'running')::job_state
        when o.due_at > _now then 'scheduled'
        else due_state(coalesce(o.gate->>'key', job.key)) end,
      run_at = coalesce(o.due_at, job.run_at),
      wake_at = case when o.due_at > _now then o.due_at end,
      finished_at = case when o.type in ('completed', 'dead') then _now end,
      held_key = case when o.type not in ('completed', 'dead') then job.held_key end,
      worker = case when o.type = 'checkpoint' then job.worker end,
      claim = case when o.type = 'checkpoint' then job.claim end,
      attempts = coalesce(o.attempts, job.attempts + (o.type = 'completed')::integer),
      name = coalesce(o.gate->>'name', job.name),
      key = coalesce(o.gate->>'key', job.key),
      history = coalesce(o.history, job.history),
      last_error = coalesce(o."lastError", job.last_error),
      steps = case when o.steps is null then job.steps else concat(job.steps, o.steps) end,
      progress = coalesce(o.progress, job.progress),
      begun = coalesce(o.begun, job.begun),
      error_group = o."group",
      result = o.result
    from outcome o
    where not o.drop and job.id = any (array[o.id]) and job.claim = o.claim and job.worker is not distinct from _worker
    returning o.at, o.type, job.queue,
      -- The subquery still sees the row as it was.
      case when o.gate is null then array[job.name, job.key] else (select array[name, key] from jobs where id = o.id) end,
      case when o.type = 'completed' then false when o."tripsBreaker" then true end
  )
  select array_agg(at), array_agg(queue) filter (where type = 'release'), array_agg(gate[1]) filter (where left_gate),
    array_agg(gate[2]) filter (where left_gate), array_agg(failed) filter (where left_gate)
  into applied, _released, _names, _keys, _failed
  from (
    select *, gate[2] is not null and type <> 'checkpoint' as left_gate
    from (select * from dropped union all select * from changed) every order by at
  ) ended;

  perform announce_ready(_released);
  if _names is null then
    return;
  end if;
  perform lock_gates();
  for i in 1 .. cardinality(_names) loop
    if _failed[i] is not null and _limits->_names[i] ? 'breaker' then
      if record_run(_names[i], _keys[i], _failed[i], _limits->_names[i]->'breaker', _now, _memory) then
        stirred := stirred || wake_gates(_names[i:i], _keys[i:i], true);
      end if;
    end if;
  end loop;
  stirred := stirred || wake_gates(_names, _keys, false);
end $$;

-- The reply is a JSON header and a line for each job, as exchange-codec.ts reads them. It is put together in one
-- go, since each copy of a long text costs a good part of the call.
create function exchange(_request jsonb) returns text language plpgsql as $$
declare
  _worker text := _request->>'worker';
  _limits jsonb := _request->'limits';
  _wants jsonb := _request->'wants';
  _completions jsonb := _request->'completions';
  _outcomes jsonb := _request->'outcomes';
  _budget bigint := (_request->>'aheadBytes')::bigint;
  _now bigint;
  _names text[];
  _capped text[];
  _rejected integer[];
  _stirred text[];
  _due_at bigint;
  _marks jsonb := '[]';
  _claim bigint := (_request->>'claim')::bigint;
  _inline integer := (_request->>'inlineBytes')::integer;
  _step record;
begin
  perform lock_store(false);
  _now := clock();

  if (_completions <> '[]' or _outcomes <> '[]') and exists (select from queues where concurrency is not null) then
    _capped := array(
      select queue from queues where concurrency is not null and not paused and running_on(_worker, queue) > 0);
  end if;
  for i in 0 .. jsonb_array_length(_completions) - 1 loop
    _outcomes := _outcomes || complete(_completions->i, _worker, _now);
  end loop;
  if _outcomes <> '[]' then
    _step := settle(_outcomes, _worker, _limits, _now, (_request->>'breakerMemoryMs')::bigint);
    _stirred := _step.stirred;
    if coalesce(cardinality(_step.applied), 0) < jsonb_array_length(_outcomes) then
      _rejected := array(
        select (value->>'at')::integer from jsonb_array_elements(_outcomes) except select unnest(_step.applied) order by 1);
    end if;
  end if;

  if _wants <> '[]' and exists (select from workers where id = _worker) then
    _names := texts(_request->'names');
    for i in 0 .. jsonb_array_length(_wants) - 1 loop
      declare
        _claimed record := claim(
          _wants->i, _worker, _claim, _names, _limits, (_request->>'overdraftBytes')::bigint, _budget, _now);
      begin
        _budget := _claimed.budget;
        _now := _claimed.now;
        _due_at := least(_due_at, _claimed.due_at);
        _stirred := _stirred || _claimed.stirred;
        _marks := _marks || jsonb_build_array(_claimed.mark);
      end;
    end loop;
  end if;

  if _stirred is not null then
    perform announce_unclaimed(_stirred);
  end if;
  if _capped <> '{}' then
    perform announce_ready(array(
      select queue from queues gate where queue = any (_capped) and (queue_room(gate, _now)).room > 0));
  end if;
  return (
    select string_agg(part, E'\x1e') from (
      select json_build_object('now', _now, 'dueAt', _due_at, 'rejected', coalesce(_rejected, '{}'), 'marks', _marks)::text
      union all
      select * from (
        select concat_ws(E'\x1f', id, case when octet_length(payload) > _inline then '' else payload end, queue, name,
          priority, attempts, losses, enqueued_at, first_due_at, 'k' || key, 'm' || meta, 'h' || history, 's' || steps)
        from jobs where worker = _worker and claim = _claim and _wants <> '[]' order by rank, seq
      ) job
    ) reply (part));
end $$;
