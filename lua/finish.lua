-- A shortcut past finalize.lua for the usual batch: successes, under leases that have never been
-- renewed and have not run out. Nobody can have taken an entry of such a lease, so its records need
-- not be read. It does all or nothing, and leaves the receipt that finalize.lua would.
--
-- Takes: a receipt's arguments; the number of leases, and for each its id, its first deadline, one
--   of its fields here, and '1' if it ends with this call; then the number of entries, and:
--     inline   the fields, then their expected values, then their new ones (none to delete them)
--     sidecar  their records and long results, as HSET takes them
--   With sidecar marks the caller has compared the values. A change since then is as if it came
--   after this call, because the record has the digest of the old bytes.
-- Returns: 1 if the outcomes are stored, else 0.
--#include context
--#include records
--#include read
--#include write
--#include receipt

if receipt then return 0 end

local ended = {}
for _ = 1, take_number() do
  local lease, deadline, field, last = take(), take_number(), take(), take_flag()
  local record = redis.call('HGET', STATUS, SALT .. field) -- shows that the records were not lost
  if deadline <= now or lease_of(record) ~= lease or deadline_of(record) ~= deadline then return 0 end
  if last then ended[#ended + 1] = lease end
end

local count = take_number()
if SIDECAR then
  pass_maxmemory()
  redis.call('HSET', STATUS, unpack(ARGV, taken + 1))
else
  if redis.call('TYPE', HASH).ok ~= 'hash' then return 0 end
  local fields = take_list(count)
  local values, flat, ARGV, expected, new = reread_values(fields), {}, ARGV, taken, taken + count
  for i = 1, count do
    if values[i] ~= ARGV[expected + i] then return 0 end
    flat[2 * i - 1], flat[2 * i] = fields[i], ARGV[new + i]
  end
  call_each('HDEL', STATUS, record_names(fields)) -- A delete comes first, which passes maxmemory.
  if #ARGV > new then write_values(flat) else call_each('HDEL', HASH, fields) end
end

for _, lease in ipairs(ended) do close_lease(lease) end
write_receipt(string.rep('o', count))
return 1
