-- The common insert: one group of bare jobs. It writes at once, since for a few jobs deferring costs more than writing.
-- ARGV: what they share, then an id and a payload for each. Answers as insert.lua does.

local queue, name, priority, size = string.match(ARGV[1], '^([^\31]*)\31([^\31]*)\31(%d*)\31(%d*)$')
local job = {
  parts = '', key = '', unique = '', state = 'pending', queue = queue, name = name, priority = priority, runAt = NOW,
  order = MICROS .. '00000', firstDueAt = NOW, attempts = '0', losses = '0', finishedAt = '', group = '', batch = '',
  size = size,
}
local record, prefix, lane = format(job), placePrefix(job), laneOf(queue, name)

local ids, args, reply, last = {}, { unpack(ARGV, 2) }, { 'stored' }, 0
for i = 1, #args / 2 do ids[i] = args[2 * i - 1] end
for i, stored in ipairs(call('HMGET', RECORDS, unpack(ids))) do
  if stored then
    reply[#reply + 1] = i - 1
    reply[#reply + 1] = ids[i]
  else
    last = last + 2
    if last < 2 * i then args[last - 1], args[last] = ids[i], args[2 * i] end
  end
end
if last == 0 then return reply end

call('HSET', PAYLOADS, unpack(args, 1, last))
for i = 2, last, 2 do args[i] = record end
call('HSET', RECORDS, unpack(args, 1, last))
for i = 2, last, 2 do args[i - 1], args[i] = '0', prefix .. args[i - 1] end
call('ZADD', lane.ready, unpack(args, 1, last))
listLane(lane)
notify('ready' .. SEP .. queue)
return reply
