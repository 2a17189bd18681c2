-- Reads values within the budget of bytes, names included. A value is read as its text, as
-- false if it is missing, or as its length if it is past settings.largest.
local LONGEST_STEP = 32
local spent = 0
local longest = options.longest or 0 -- of the entries seen, which the next are taken to equal

-- Where sizes are not asked for first, reads go in steps, which start short if no entry has been seen. count is how many came before.
local function next_step(count)
  local fitting = math.floor((BUDGET - spent) / math.max(longest, 1))
  return math.max(1, math.min(options.longest and LONGEST_STEP or 3 * count + 1, LONGEST_STEP, fitting))
end

local function withhold(values)
  for i = 1, #values do
    if type(values[i]) == 'string' and #values[i] > settings.largest then values[i] = #values[i] end
  end
end

-- Returns the values of as many fields as the budget allows, and of one at least. One past largest is read as its length.
local function read_values(key, fields, largest)
  local values, too_large = {}, math.max(largest, settings.largest)
  for i, field in ipairs(fields) do
    local size = redis.call('HSTRLEN', key, field)
    local cost = #field + (size > too_large and 0 or size)
    if i > 1 and spent + cost > BUDGET then break end
    values[i], spent = size > largest and size or redis.call('HGET', key, field), spent + cost
  end
  return values
end

-- A cheaper read_values, for fields that were within the size limit when they were last seen.
local function reread_values(fields)
  local values, count = {}, 0
  while count < #fields and spent < BUDGET do
    local step, total, most = redis.call('HMGET', HASH, unpack(fields, count + 1, math.min(count + next_step(count), #fields))), spent, longest
    for i = 1, #step do
      local value = step[i]
      local size = #fields[count + 1] + (value and #value or 0)
      if size > most then most = size end
      total = total + size
      if total > BUDGET and count > 0 then break end
      count = count + 1
      values[count] = value
    end
    spent, longest = total, most
  end
  if longest > settings.largest then withhold(values) end
  return values
end
