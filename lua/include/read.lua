-- Reads count against one budget. Where sizes are not asked for first, they go in growing steps.
local BUDGET, LONGEST_STEP = 1048576, 32
local spent = 0
local longest = 1 -- the longest value seen, which the next ones are taken to equal

local function next_step(count)
  return math.max(1, math.min(3 * count + 1, LONGEST_STEP, math.floor((BUDGET - spent) / longest)))
end

local function spend(size)
  spent = spent + size
  if size > longest then longest = size end
end

-- Returns the values of as many fields as the budget allows: false for a missing one, and its
-- length for one that is too large to be worth reading.
local function read_values(fields, key)
  local values = {}
  for i, field in ipairs(fields) do
    local size = redis.call('HSTRLEN', key or HASH, field)
    if size > LARGEST and not key then
      values[i] = size
    elseif spent > 0 and spent + size > BUDGET then
      break
    else
      values[i], spent = redis.call('HGET', key or HASH, field), spent + size
    end
  end
  return values
end

-- A cheaper read_values, for fields that the caller has just seen and has fitted to the budget.
local function reread_values(fields)
  local values, count = {}, 0
  while count < #fields and spent < BUDGET do
    local last = math.min(count + next_step(count), #fields)
    local step = redis.call('HMGET', HASH, unpack(fields, count + 1, last))
    for i = 1, last - count do
      local value = step[i]
      values[count + i] = value
      if value then spend(#value) end
    end
    count = last
  end
  return values
end

local function add_pairs(flat, fields, values)
  local count = #fields
  for i = 1, #flat, 2 do
    count = count + 1
    fields[count], values[count] = flat[i], flat[i + 1]
    spend(#flat[i] + #flat[i + 1])
  end
end

-- Returns about size fields of a hash from the cursor on, their values, and the next cursor.
local function read_page(key, cursor, size)
  local fields, values = {}, {}
  -- After mass deletes, many steps in a row come back empty.
  for _ = 1, 64 do
    local step = redis.call('HSCAN', key, cursor, 'COUNT', math.min(next_step(#fields), size - #fields))
    cursor = step[1]
    add_pairs(step[2], fields, values)
    if cursor == '0' or #fields >= size or spent >= BUDGET then break end
  end
  return fields, values, cursor
end

-- A value in a reply: itself, -1 if it is missing, or its length if it is too large to send.
local function outgoing(value)
  if not value then return -1 end
  return type(value) == 'string' and #value > LARGEST and #value or value
end
