-- Reads a hash's size and settings. It writes nothing.
--
-- Takes: '1' to check also that the user may run the commands that processing needs.
-- Returns: the key's type, its length, paused, the stored marks, members, lease, size limit and
--   on-change setting, and the commands that are denied.
if type(redis.pcall('TIME')[1]) ~= 'string' then
  return redis.error_reply('NOPERM this user cannot run the TIME command')
end
--#include context
--#include write

local denied = {}
if take_flag() then
  for _, command in ipairs({
    {'HSET', HASH, '', ''}, {'HDEL', HASH, ''}, {'HSCAN', HASH, '0'}, {'HGETALL', HASH}, {'HKEYS', HASH},
    {'HSTRLEN', HASH, ''}, {'HEXISTS', HASH, ''}, {'HGET', HASH, ''},
    {'HPEXPIRETIME', HASH, 'FIELDS', '1', ''}, {'HPEXPIREAT', HASH, '0', 'FIELDS', '1', ''},
    {'ZADD', DUE, '0', ''}, {'ZREM', DUE, ''}, {'ZSCORE', DUE, ''}, {'ZCOUNT', DUE, '0', '0'},
    {'ZRANGE', DUE, '0', '0'}, {'ZRANGEBYSCORE', DUE, '0', '0'},
    {'GET', RECEIPT}, {'SET', RECEIPT, ''}, {'DEL', RECEIPT}, {'UNLINK', DUE}, {'EXISTS', META},
  }) do
    if may_run(unpack(command)) == false then denied[#denied + 1] = command[1] end
  end
end

local kind = redis.call('TYPE', HASH).ok
local last = redis.call('HMGET', META, 'lease_ms', 'max_size', 'on_change')
return {
  kind, kind == 'hash' and redis.call('HLEN', HASH) or 0, meta.paused and 1 or 0,
  meta.marks or '', meta.members, tonumber(last[1] or 0), tonumber(last[2] or 0), last[3] or '',
  table.concat(denied, ' '),
}
