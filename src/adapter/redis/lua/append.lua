-- The common insert: one group of bare jobs. It writes at once, since for a few jobs deferring costs more than writing.
-- ARGV: what they share, then an id and a payload for each. Returns nothing, and stores nothing, if an id is taken.

local queue, name, priority, size = string.match(ARGV[1], '^([^\31]*)\31([^\31]*)\31(%d*)\31(%d*)$')
local job = {
  parts = '', key = '', unique = '', state = 'pending', queue = queue, name = name, priority = priority, runAt = NOW,
  order = MICROS .. '00000', firstDueAt = NOW, attempts = '0', losses = '0', finishedAt = '', group = '', batch = '',
  size = size,
}
local record, prefix, lane = format(job), placePrefix(job), laneOf(queue, name)

local ids, args = {}, { unpack(ARGV, 2) }
for i = 1, #args / 2 do ids[i] = args[2 * i - 1] end
local stored = call('HMGET', RECORDS, unpack(ids))
for i = 1, #ids do
  if stored[i] then return end
end

call('HSET', PAYLOADS, unpack(args))
for i = 2, #args, 2 do args[i] = record end
call('HSET', RECORDS, unpack(args))
for i = 1, #ids do args[2 * i - 1], args[2 * i] = '0', prefix .. ids[i] end
call('ZADD', lane.ready, unpack(args))
listLane(lane)
notify('ready' .. SEP .. queue)
return 1
