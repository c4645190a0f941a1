-- Chooses the jobs to claim from one queue, by merging the orders of the lanes that the worker knows.

-- How many more shut gates this call may step over.
local patience = MAX_BATCH

-- The length of the payloads that this call has claimed.
local replyBytes = 0

-- Reads on from a source. Ready places stay in their set until they are claimed; fronts leave it one by one.
local function refill(source, count)
  if source.gated then
    source.places = call('ZRANGE', source.key, '0', '0')
  else
    source.places = call('ZRANGE', source.key, digits(source.read), digits(source.read + count - 1))
    source.read, source.drained = source.read + #source.places, #source.places < count
  end
  source.at = 1
end

local function sourcesOf(queue, total)
  local known, sources = {}, {}
  for _, name in ipairs(call('SMEMBERS', PREFIX .. 'names:' .. queue)) do
    if string.find(ARGV[2], SEP .. name .. SEP, 1, true) then known[#known + 1] = laneOf(queue, name) end
  end
  for _, lane in ipairs(known) do
    local ready, fronts = { lane = lane, key = lane.ready, read = 0 }, { lane = lane, key = lane.fronts, gated = true }
    for _, source in ipairs({ ready, fronts }) do
      refill(source, math.ceil(total / #known))
      if source.places[1] then sources[#sources + 1] = source end
    end
  end
  return sources
end

-- Returns the source with the first place, and the first place of all the others.
local function earliest(sources)
  local best, first, second
  for _, source in ipairs(sources) do
    local place = source.places[source.at]
    if place and (not first or place < first) then
      best, first, second = source, place, first
    elseif place and (not second or place < second) then
      second = place
    end
  end
  return best, second
end

local function hasRoom(gateId, limits)
  local gate = gateOf(gateId)
  local free, opensAt = room(gate, limits, gate.running)
  if opensAt then call('ZADD', TIMERS, digits(opensAt), 'G' .. gateId) end
  return free > 0
end

-- Takes the job at a gate's front and returns its record, if the gate has room. If not, the end of a run or a timer will
-- offer it again.
local function passGate(lane, place)
  call('ZREM', lane.fronts, place)
  local record = call('HGET', RECORDS, string.sub(place, ID_IN_PLACE))
  local key = keyOf(record)
  local gateId, limits = lane.name .. SEP .. key, limitsOf(lane.name)
  if not hasRoom(gateId, limits) then return false end
  local gate = changeGate(gateId)
  gate.running = gate.running + 1
  if limits.rate then spendRate(gate, limits.rate, 1) end
  defer('ZREM', lane.waiting, place)
  call('ZREM', lane.gated, key .. SEP .. place)
  local following = firstInGate(lane, key)
  if following and hasRoom(gateId, limits) then call('ZADD', lane.fronts, '0', following) end
  return record
end

local function longBytes(ids, from)
  local bytes = 0
  for _, record in ipairs(fetch(RECORDS, { unpack(ids, from) })) do bytes = bytes + (longSize(record) or 0) end
  return bytes
end

-- Returns ids in the order in which they should start, and the source of each.
local function choose(queue, slots, total)
  local sources, ids, origins, count = sourcesOf(queue, total), {}, {}, 0
  local bytes, weighed = replyBytes, 0
  while count < total and patience > 0 do
    local source, rival = earliest(sources)
    if not source or source.gated and count >= slots then break end
    local places, at, passed = source.places, source.at, nil
    if source.gated then
      -- A job that has passed a gate cannot be cut from the reply, so there must be room for it first.
      if weighed < count then bytes, weighed = bytes + longBytes(ids, weighed + 1), count end
      if bytes >= MAX_CLAIM_BYTES then
        patience = 0
        break
      end
      passed = passGate(source.lane, places[at])
      if passed then bytes, weighed = bytes + (longSize(passed) or 0), count + 1 end
    end
    if source.gated and not passed then
      at, patience = at + 1, patience - 1
    else
      repeat
        count = count + 1
        ids[count], origins[count] = string.sub(places[at], ID_IN_PLACE), source
        at = at + 1
      until count == total or not places[at] or rival and rival < places[at]
    end
    source.at = at
    if not places[at] and not source.drained and count < total then
      refill(source, math.ceil((total - count) / #sources))
    end
  end
  return ids, origins
end
