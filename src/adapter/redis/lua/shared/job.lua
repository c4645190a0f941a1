-- A job is a short record, a payload and optional parts, each in a hash by id. record.ts reads the same layout.

local RECORDS, PAYLOADS, UNIQUE = PREFIX .. 'records', PREFIX .. 'payloads', PREFIX .. 'unique'
local PARTS = { m = 'meta', h = 'history', s = 'steps', p = 'progress', r = 'result', e = 'error' }
local RECORD_PATTERN = '^' .. string.rep('([^\31]*)\31', 15) .. '(.*)$'

-- `parts` has a letter for each part that is stored. `key` and `batch` start with '=', and `unique` with 'f' (until
-- finished) or 's' (until started); all three are empty when absent. `order` is the insert's time and position.
-- `size` is about the length of a payload that is longer than INLINE_BYTES, and otherwise empty.
local function parse(record)
  local parts, key, unique, state, queue, name, priority, runAt, order, firstDueAt, attempts, losses, finishedAt, group,
    batchName, size = string.match(record, RECORD_PATTERN)
  return {
    parts = parts, key = key, unique = unique, state = state, queue = queue, name = name, priority = priority,
    runAt = runAt, order = order, firstDueAt = firstDueAt, attempts = attempts, losses = losses,
    finishedAt = finishedAt, group = group, batch = batchName, size = size,
  }
end

local function format(job)
  return job.parts .. SEP .. job.key .. SEP .. job.unique .. SEP .. job.state .. SEP .. job.queue .. SEP .. job.name ..
    SEP .. job.priority .. SEP .. job.runAt .. SEP .. job.order .. SEP .. job.firstDueAt .. SEP .. job.attempts ..
    SEP .. job.losses .. SEP .. job.finishedAt .. SEP .. job.group .. SEP .. job.batch .. SEP .. job.size
end

-- No parts, no gate and no unique key: such a job is claimed and deleted without parsing its record.
local function isPlain(record)
  return string.byte(record, 1) == 31 and string.byte(record, 2) == 31 and string.byte(record, 3) == 31
end

local function keyOf(record)
  return string.match(record, '^[^\31]*\31([^\31]*)')
end

local function longSize(record)
  return string.byte(record, -1) ~= 31 and tonumber(string.match(record, '(%d+)$', -12))
end

-- Jobs that were inserted together have equal records, so most functions take one job and all the ids that share it.
local function save(job, ids)
  local record = format(job)
  local args, count = batch('HSET', RECORDS)
  for i = 1, #ids do
    args[count + 1], args[count + 2] = ids[i], record
    count = count + 2
  end
end

local function eachRun(ids, records, visit)
  local from = 1
  for i = 1, #ids do
    if records[i + 1] ~= records[i] or i - from >= CHUNK then
      if records[i] then visit(parse(records[i]), { unpack(ids, from, i) }) end
      from = i + 1
    end
  end
end

local function hasPart(job, letter)
  return string.find(job.parts, letter, 1, true)
end

local function setPart(job, id, letter, text)
  if not text then return end
  if not hasPart(job, letter) then job.parts = job.parts .. letter end
  defer('HSET', PREFIX .. PARTS[letter], id, text)
end

local function dropParts(job, ids, kept)
  local left = ''
  for letter in string.gmatch(job.parts, '.') do
    if string.find(kept, letter, 1, true) then
      left = left .. letter
    else
      deferEach('HDEL', PREFIX .. PARTS[letter], ids)
    end
  end
  job.parts = left
end

local function erase(job, ids)
  deferEach('HDEL', RECORDS, ids)
  deferEach('HDEL', PAYLOADS, ids)
  if job.parts ~= '' then dropParts(job, ids, '') end
end

local function uniqueField(job)
  return job.name .. SEP .. string.sub(job.unique, 2)
end

-- Returns whether the job held its key.
local function freeUnique(job, id)
  if job.unique == '' or call('HGET', UNIQUE, uniqueField(job)) ~= id then return false end
  call('HDEL', UNIQUE, uniqueField(job))
  return true
end
