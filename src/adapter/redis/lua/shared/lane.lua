-- A lane holds the pending jobs of one queue and name, so a worker never reads jobs that it does not know.
--
--   ready      places of due jobs without a gate
--   waiting    places of all other pending jobs
--   scheduled  those of `waiting` that are not due yet, by time
--   gated      those of `waiting` that are due, by gate and then by place
--   fronts     the first place of each gate that may have room

local TIMERS, QUEUES = PREFIX .. 'timers', PREFIX .. 'queues'

-- A place is priority (7 digits), due time (13), order (21) and id. Its bytes give the order of claims.
local ID_IN_PLACE = 42

local function placePrefix(job)
  return job.priority .. (#job.runAt > 13 and '9999999999999' or job.runAt) .. job.order
end

local lanes, unsettled = {}, {}

local function laneOf(queue, name)
  local id = queue .. SEP .. name
  local lane = lanes[id]
  if not lane then
    lane = {
      id = id, queue = queue, name = name, ready = PREFIX .. 'ready:' .. id, waiting = PREFIX .. 'waiting:' .. id,
      scheduled = PREFIX .. 'scheduled:' .. id, gated = PREFIX .. 'gated:' .. id, fronts = PREFIX .. 'fronts:' .. id,
    }
    lanes[id] = lane
  end
  return lane
end

local function laneById(id)
  return lanes[id] or laneOf(string.match(id, '^(.-)\31(.*)$'))
end

-- What `commit` has yet to do for a lane.
local function todo(lane)
  local work = unsettled[lane]
  if not work then
    work = {}
    unsettled[lane] = work
  end
  return work
end

local function firstInGate(lane, key)
  local first = call('ZRANGEBYLEX', lane.gated, '[' .. key .. SEP, '(' .. key .. ' ', 'LIMIT', '0', '1')[1]
  return first and string.sub(first, #key + 2)
end

-- Lets the next claim look at the gate's first job.
local function offer(lane, key)
  local work = todo(lane)
  work.offers = work.offers or {}
  work.offers[key] = true
end

local function enterGate(lane, key, place)
  defer('ZADD', lane.gated, '0', key .. SEP .. place)
  todo(lane).gated = true
  offer(lane, key)
end

local function enqueue(job, ids)
  local lane, places = laneOf(job.queue, job.name), prefixed(placePrefix(job), ids)
  local work, runAt = todo(lane), tonumber(job.runAt)
  work.grew = true
  deferMembers((runAt > now or job.key ~= '') and lane.waiting or lane.ready, places)
  if runAt > now then
    work.dueAt = math.min(runAt, work.dueAt or runAt)
    for i = 1, #places do defer('ZADD', lane.scheduled, job.runAt, places[i]) end
  elseif job.key ~= '' then
    for i = 1, #places do enterGate(lane, job.key, places[i]) end
  else
    lane.stirred = true
  end
  return lane
end

local function listLane(lane)
  if call('SADD', PREFIX .. 'names:' .. lane.queue, lane.name) == 1 then call('SADD', QUEUES, lane.queue) end
end

local function commitLane(lane, work)
  if work.grew then listLane(lane) end
  if work.gated then call('SADD', PREFIX .. 'gated-queues:' .. lane.name, lane.queue) end
  if work.dueAt and call('ZADD', TIMERS, 'LT', 'CH', digits(work.dueAt), 'L' .. lane.id) == 1 then
    lane.announce = true
  end
  if work.offers then
    for key in pairs(work.offers) do
      local place = firstInGate(lane, key)
      if place then
        defer('ZADD', lane.fronts, '0', place)
        lane.stirred = true
      end
    end
  end
  if work.shrank and call('EXISTS', lane.ready, lane.waiting) == 0 then
    local names = PREFIX .. 'names:' .. lane.queue
    call('SREM', names, lane.name)
    if call('EXISTS', names) == 0 then call('SREM', QUEUES, lane.queue) end
    call('SREM', PREFIX .. 'gated-queues:' .. lane.name, lane.queue)
    call('ZREM', TIMERS, 'L' .. lane.id)
  end
end

-- Sends the deferred writes, and brings the indexes of lanes up to date.
local function commit()
  flush()
  if not next(unsettled) then return end
  for lane, work in pairs(unsettled) do commitLane(lane, work) end
  unsettled = {}
  flush()
end

-- Ends a script. A lane that was only `stirred` is announced if this script left a job in it for others to claim.
local function announce()
  local queues, seen = { 'ready' }, {}
  for _, lane in pairs(lanes) do
    if not seen[lane.queue] and (lane.announce or lane.stirred and call('EXISTS', lane.ready, lane.fronts) > 0) then
      seen[lane.queue] = true
      queues[#queues + 1] = lane.queue
    end
  end
  if #queues > 1 then notify(table.concat(queues, SEP)) end
end
