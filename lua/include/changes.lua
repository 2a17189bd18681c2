-- The remaining arguments are changes, seven each: field, guard, op, expected value, new value,
-- record, sidecar result.
--
-- op is a letter for the value, which must be as expected unless it is ignored:
--   i  ignore it      m  it must be missing      k  keep it      s  swap it      d  delete it
-- then any of, in this order:
--   !    this is the last change under its lease
--   MS   the field comes due after so many ms
--   ?MS  the expected value holds the caller's marks, under a lease that lasts until that time
-- record is the new record, '=' to keep the old one, or '' for none. A result of '' leaves the
-- old one for as long as there is a record, and '-' removes it.
--
-- Each change gets a code: o done, r refused, c the value has changed, l left for later.
local FIELD, GUARD, OP, EXPECTED, VALUE, RECORD, NEW_RESULT, WIDTH = 1, 2, 3, 4, 5, 6, 7, 7

local fields = {}
for i = 1, (#ARGV - taken) / WIDTH do fields[i] = ARGV[taken + (i - 1) * WIDTH + FIELD] end

local ops = {}
local function parse_op(text)
  local action, last, delay, marked_until = string.match(text, '^(%a)(!?)(%d*)%??(%d*)$')
  ops[text] = {
    action = action,
    last = last ~= '',
    delay = delay ~= '' and tonumber(delay),
    marked_until = marked_until ~= '' and tonumber(marked_until) or 0,
  }
  return ops[text]
end

-- If a producer has replaced the hash with another type, all its fields are gone.
local values = {}
if redis.call('TYPE', HASH).ok == 'hash' then
  values = reread_values(fields)
else
  for i = 1, #fields do values[i] = false end
end

-- Checks every change, then makes those that pass. allowed(guard, op, record, as_expected, at)
-- decides on the guard. Returns the codes, and the changed fields that do not come due.
local function apply_changes(allowed)
  local records = read_records(fields)
  local codes, swaps, deletes, new_records, no_records, due, not_due = {}, {}, {}, {}, {}, {}, {}
  local due_now
  for i = 1, #fields do
    local at, field, value = taken + (i - 1) * WIDTH, fields[i], values[i]
    local op = ops[ARGV[at + OP]] or parse_op(ARGV[at + OP])
    local action = op.action
    local as_expected = action == 'i' or value == (action ~= 'm' and ARGV[at + EXPECTED])
    if value == nil then
      codes[i] = 'l'
    elseif not allowed(ARGV[at + GUARD], op, records[i], as_expected, at) then
      codes[i] = 'r'
    elseif not as_expected then
      codes[i] = 'c'
    else
      codes[i] = 'o'
      if action == 's' then
        local n = #swaps
        swaps[n + 1], swaps[n + 2] = field, ARGV[at + VALUE]
      elseif action == 'd' then
        deletes[#deletes + 1] = field
      end
      local record = ARGV[at + RECORD]
      if record == '' then
        no_records[#no_records + 1] = SALT .. field
        if SIDECAR then no_records[#no_records + 1] = RESULT .. field end
      elseif record ~= '=' then
        local n = #new_records
        new_records[n + 1], new_records[n + 2] = SALT .. field, dated(record)
        local result = ARGV[at + NEW_RESULT]
        if result == '-' then
          no_records[#no_records + 1] = RESULT .. field
        elseif result ~= '' then
          new_records[n + 3], new_records[n + 4] = RESULT .. field, result
        end
      end
      if op.delay then
        local n = #due
        due[n + 1], due[n + 2] = int(now + op.delay), field
        if op.delay == 0 then due_now = field end
      else
        not_due[#not_due + 1] = field
      end
    end
  end

  pass_maxmemory()
  write_values(swaps)
  call_each('HDEL', HASH, deletes)
  call_each('HSET', STATUS, new_records)
  call_each('HDEL', STATUS, no_records)
  call_each('ZADD', DUE, due)
  if due_now then wake(due_now) end
  return codes, not_due
end
