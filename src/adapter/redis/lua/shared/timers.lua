-- One sorted set holds every wake-up: 'L' and a lane that has scheduled jobs, or 'G' and a gate that opens in time.

local function promote(lane, limit)
  local places = call('ZRANGEBYSCORE', lane.scheduled, '-inf', NOW, 'LIMIT', '0', digits(limit))
  local ids = {}
  for i, place in ipairs(places) do ids[i] = string.sub(place, ID_IN_PLACE) end
  for i, record in ipairs(fetch(RECORDS, ids)) do
    local key = keyOf(record)
    if key == '' then
      defer('ZREM', lane.waiting, places[i])
      defer('ZADD', lane.ready, '0', places[i])
      lane.stirred = true
    else
      enterGate(lane, key, places[i])
    end
  end
  if places[1] then call('ZREMRANGEBYRANK', lane.scheduled, '0', digits(#places - 1)) end
  local nextAt = call('ZRANGE', lane.scheduled, '0', '0', 'WITHSCORES')[2]
  -- A lane with a backlog goes behind the others that are due.
  if nextAt then defer('ZADD', TIMERS, digits(math.max(now, tonumber(nextAt))), 'L' .. lane.id) end
end

local function nextTimerAt()
  return tonumber(call('ZRANGE', TIMERS, '0', '0', 'WITHSCORES')[2]) or math.huge
end

local function fireTimers()
  if nextTimerAt() > now then return end
  local timers = call('ZRANGEBYSCORE', TIMERS, '-inf', NOW, 'LIMIT', '0', '250')
  local dueLanes = {}
  for _, timer in ipairs(timers) do
    if string.sub(timer, 1, 1) == 'L' then
      dueLanes[#dueLanes + 1] = laneById(string.sub(timer, 2))
    else
      reopenGate(string.match(timer, '^G(.-)\31(.*)$'))
    end
  end
  deferEach('ZREM', TIMERS, timers)
  for _, lane in ipairs(dueLanes) do promote(lane, math.ceil(2 * MAX_BATCH / #dueLanes)) end
  commit()
end
