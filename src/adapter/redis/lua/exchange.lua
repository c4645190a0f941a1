-- Records outcomes, then claims. Returns now, the wait for the next timer, the rejected outcomes, and for the claimed
-- jobs: their ids, their records ('' repeats the one before), their short payloads, and their meta, history and steps.

local claimedIds, claimedRecords, claimedPayloads, claimedParts = {}, {}, {}, {}
local wakeAt = math.huge

local function runningIn(queue)
  local counts, total = call('HGETALL', RUNNING), 0
  for i = 1, #counts, 2 do
    if string.sub(counts[i], 1, #queue + 1) == queue .. SEP then total = total + counts[i + 1] end
  end
  return total
end

-- Returns how many jobs may be claimed to start at once, and how many in all.
local function allowance(want, settings)
  if not settings then return want.slots, want.slots + want.ahead end
  if settings.paused then return 0, 0 end
  local free, opensAt = room(gateOf(SEP .. want.queue), settings, settings.concurrency and runningIn(want.queue) or 0)
  wakeAt = math.min(wakeAt, opensAt or math.huge)
  return math.min(free, want.slots), math.min(free, want.slots)
end

-- Cuts `ids` where the reply is full, but keeps each job that has passed a gate. A long payload stands as ''.
local function readPayloads(ids, origins, records, slots)
  local sizes, shortIds, shortCount, lastGated, lastRecord, size = {}, {}, 0, 0, nil, nil
  for i = 1, #ids do
    if records[i] ~= lastRecord then lastRecord, size = records[i], longSize(records[i]) end
    sizes[i] = size or false
    if not size then
      shortCount = shortCount + 1
      shortIds[shortCount] = ids[i]
    end
    if origins[i].gated then lastGated = i end
  end
  local payloads, offset, count = fetch(PAYLOADS, shortIds), #claimedPayloads, 0
  shortCount = 0
  for i = 1, #ids do
    if i > lastGated and replyBytes >= (i > slots and MAX_AHEAD_BYTES or MAX_CLAIM_BYTES) then break end
    local payload = ''
    if not sizes[i] then
      shortCount = shortCount + 1
      payload = payloads[shortCount]
    end
    count, replyBytes, claimedPayloads[offset + i] = i, replyBytes + (sizes[i] or #payload), payload
  end
  if count < math.min(slots, #ids) then wakeAt = now end
  for i = #ids, count + 1, -1 do ids[i] = nil end
end

local function startWithExtras(record, id, partIds)
  local parts, unique = string.match(record, '^([^\31]*)\31[^\31]*\31(.?)')
  if unique == 's' then freeUnique(parse(record), id) end
  for letter in string.gmatch(parts, '[mhs]') do table.insert(partIds[letter], id) end
end

local function hold(ids, origins, records, partIds)
  local offset, counts = #claimedIds, {}
  local holds, size = batch('HSET', HELD)
  local lastRecord, plain, value
  for i = 1, #ids do
    local id, record, source = ids[i], records[i], origins[i]
    claimedIds[offset + i], claimedRecords[offset + i] = id, record == lastRecord and '' or record
    if record ~= lastRecord then
      lastRecord, plain = record, isPlain(record)
      value = formatHold(request.claim, plain and 'p' or 'x', source.lane)
    end
    if not plain then startWithExtras(record, id, partIds) end
    holds[size + 1], holds[size + 2] = id, value
    size, counts[source] = size + 2, (counts[source] or 0) + 1
  end
  for source, count in pairs(counts) do
    if not source.gated then call('ZREMRANGEBYRANK', source.key, '0', digits(count - 1)) end
    call('HINCRBY', RUNNING, source.lane.id, digits(count))
    todo(source.lane).shrank = true
  end
end

local function claim(want, partIds)
  local settings = settingsOf(want.queue)
  local slots, total = allowance(want, settings)
  local ids, origins = {}, {}
  if total > 0 then ids, origins = choose(want.queue, slots, total) end
  if ids[1] then
    local records = fetch(RECORDS, ids)
    readPayloads(ids, origins, records, slots)
    hold(ids, origins, records, partIds)
  end
  if not settings then return end
  if settings.rate and ids[1] then spendRate(changeGate(SEP .. want.queue), settings.rate, #ids) end
  if allowance({ queue = want.queue, slots = 1 }, settings) > 0 then return end
  -- The queue is shut, so other workers have nothing to hear of.
  for _, lane in pairs(lanes) do
    if lane.queue == want.queue then lane.stirred = false end
  end
end

allowWhenFull()
local rejected = request.ids[1] and settle() or {}
if request.wants[1] and call('EXISTS', HELD) == 1 then
  fireTimers()
  local partIds = { m = {}, h = {}, s = {} }
  for _, want in ipairs(request.wants) do claim(want, partIds) end
  commitRuns()
  for i, letter in ipairs({ 'm', 'h', 's' }) do claimedParts[i] = fetch(PREFIX .. PARTS[letter], partIds[letter]) end
  wakeAt = patience > 0 and math.min(wakeAt, nextTimerAt()) or now
end
announce()

local waitMs = wakeAt < math.huge and math.max(0, wakeAt - now) or -1
if not claimedIds[1] then return { now, waitMs, rejected } end
return {
  now, waitMs, rejected,
  table.concat(claimedIds, SEP), table.concat(claimedRecords, '\30'), claimedPayloads, claimedParts,
}
