-- ARGV: the changes, then the payloads that they refer to by position. Returns the ids of the jobs that changed, or
-- nothing if it must be run again.

local revoked = false

local function dequeue(job, id)
  local lane, place = laneOf(job.queue, job.name), placePrefix(job) .. id
  defer('ZREM', lane.ready, place)
  defer('ZREM', lane.waiting, place)
  defer('ZREM', lane.scheduled, place)
  todo(lane).shrank = true
  if job.key == '' then return end
  defer('ZREM', lane.gated, job.key .. SEP .. place)
  defer('ZREM', lane.fronts, place)
  offer(lane, job.key)
end

-- Takes a job out of whatever holds it in its state.
local function withdraw(job, id, worker)
  if job.state ~= 'pending' then
    defer('ZREM', PREFIX .. job.state, job.finishedAt .. id)
    return defer('ZREM', shrinkBucket(job), job.finishedAt .. id)
  end
  freeUnique(job, id)
  if not worker then return dequeue(job, id) end
  endRuns(heldBy(worker), laneOf(job.queue, job.name), { id }, job.key)
  revoked = true
end

local apply = {}

function apply.replay(job, id, change)
  if job.state ~= change.from or job.state == 'pending' then return false end
  if job.unique ~= '' and call('HSETNX', UNIQUE, uniqueField(job), id) == 0 then return false end
  withdraw(job, id)
  dropParts(job, { id }, change.keepSteps and 'ms' or 'm')
  if change.payload then
    defer('HSET', PAYLOADS, id, ARGV[change.payload])
    job.key, job.size = '', change.size
  end
  job.state, job.queue, job.runAt = 'pending', change.queue or job.queue, digits(now + change.delayMs)
  job.firstDueAt, job.attempts, job.losses, job.finishedAt, job.group = job.runAt, '0', '0', '', ''
  save(job, { id })
  enqueue(job, { id }).announce = true
  return true
end

function apply.cancel(job, id, change, worker)
  if job.state ~= 'pending' then return false end
  withdraw(job, id, worker)
  if change.keep then finish(job, { id }, 'cancelled') else erase(job, { id }) end
  return true
end

function apply.runNow(job, id, _, worker)
  if job.state ~= 'pending' or worker or tonumber(job.runAt) <= now then return false end
  dequeue(job, id)
  job.runAt = NOW
  if tonumber(job.firstDueAt) > now then job.firstDueAt = NOW end
  save(job, { id })
  enqueue(job, { id }).announce = true
  return true
end

function apply.delete(job, id, change, worker)
  if (worker and 'running' or job.state) ~= change.from then return false end
  withdraw(job, id, worker)
  erase(job, { id })
  return true
end

allowWhenFull()
local changes, changed = cjson.decode(ARGV[1]), {}
for _, change in ipairs(changes) do
  if change.from == 'completed' then
    if emptyJournal() then return end
    break
  end
end

local from = 1
while changes[from] do
  -- Writes are deferred, so a second change to one job waits for the next round.
  local ids, seen = {}, {}
  while changes[from + #ids] and not seen[changes[from + #ids].id] do
    ids[#ids + 1] = changes[from + #ids].id
    seen[ids[#ids]] = true
  end
  local records = fetch(RECORDS, ids)
  local workerOf = findWorkers(ids, records)
  for i, id in ipairs(ids) do
    local change = changes[from + i - 1]
    if records[i] and apply[change.type](parse(records[i]), id, change, workerOf[id]) then
      changed[#changed + 1] = id
    end
  end
  commitRuns()
  from = from + #ids
end
dropEmptyBuckets()
if revoked then notify('revoked') end
announce()
return changed
