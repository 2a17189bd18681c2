-- Whether the user may run a command, or nil if the server lacks it. Unlike a failed call, this
-- adds nothing to the server's error counts. Servers before 7.0 cannot be asked.
local function may_run(...)
  if not redis.acl_check_cmd then return nil end
  local known, allowed = pcall(redis.acl_check_cmd, ...)
  if known then return allowed and true or false end
end

-- Sets field, value, field, value... in the user's hash. A plain HSET would clear the fields' TTLs.
local function write_values(flat)
  if #flat == 0 then return end
  if may_run('HPEXPIRETIME', HASH, 'FIELDS', '1', '') == nil then
    return call_each('HSET', HASH, flat)
  end
  if may_run('HSETEX', HASH, 'KEEPTTL', 'FIELDS', '1', '', '') then
    return redis.call('HSETEX', HASH, 'KEEPTTL', 'FIELDS', #flat / 2, unpack(flat))
  end
  local fields = {}
  for i = 1, #flat / 2 do fields[i] = flat[2 * i - 1] end
  local expiries = redis.call('HPEXPIRETIME', HASH, 'FIELDS', #fields, unpack(fields))
  call_each('HSET', HASH, flat)
  for i, expiry in ipairs(expiries) do
    if expiry > 0 then redis.call('HPEXPIREAT', HASH, int(expiry), 'FIELDS', 1, fields[i]) end
  end
end
