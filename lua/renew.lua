-- Extends leases for as long as any of their entries is still theirs. Repeating it is harmless.
--
-- Takes: the lease's length in ms; '1' if the entries count towards a limit on active ones; then
--   for each lease its id, a count and that many fields.
-- Returns: the time, then for each lease a string with a code for each field:
--   o still held, r another has claimed it, m its record is missing.
--#include context
--#include records

local deadline, counted = int(now + take_number()), take_flag()
local reply = {now}
pass_maxmemory()
while taken < #ARGV do
  local lease, fields = take(), take_list()
  local codes, held = {}, {}
  for i, record in ipairs(read_records(fields)) do
    if lease_of(record) == lease then
      codes[i], held[#held + 1] = 'o', fields[i]
    else
      codes[i] = record and 'r' or 'm'
    end
  end
  if #held > 0 then
    redis.call('ZADD', LEASES, deadline, lease)
    redis.call('HSET', META, 'lease:' .. lease, cjson.encode(held))
    if counted then score_each(ACTIVE, held, deadline) end
  end
  reply[#reply + 1] = table.concat(codes)
end
return reply
