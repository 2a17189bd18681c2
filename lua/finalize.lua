-- Writes outcomes, and refreshes marks, for the holder alone. A change's guard is its lease.
--
-- Takes: a receipt's arguments; '1' if the entries count towards a limit on active ones; then changes.
-- Returns: the codes as a string, then the present value of each entry whose code is c.
--#include context
--#include records
--#include read
--#include write
--#include receipt

local counted = take_flag()
--#include changes

-- A lease that has run out still counts until another claims the entry. If our keys were lost,
-- the caller's own marks show that nobody has, but only while its lease lasts: after that, another
-- may have finished the entry, and a producer have written those marks back.
local function holds(lease, op, record, as_expected)
  if record then return lease_of(record) == lease end
  return as_expected and now < op.marked_until
end

local function close_finished_leases(codes)
  local unsettled = {}
  for i, code in ipairs(codes) do
    local at = taken + (i - 1) * WIDTH
    if code == 'c' or code == 'l' then
      unsettled[ARGV[at + GUARD]] = true
    elseif ops[ARGV[at + OP]].last and not unsettled[ARGV[at + GUARD]] then
      close_lease(ARGV[at + GUARD])
    end
  end
end

-- Every change ends a claim, but for one that keeps its record or writes a claim's record again.
local function free_places(codes)
  local freed = {}
  for i, code in ipairs(codes) do
    local record = ARGV[taken + (i - 1) * WIDTH + RECORD]
    if code == 'o' and record ~= '=' and not string.find(record, '^{"lease"') then freed[#freed + 1] = fields[i] end
  end
  call_each('ZREM', ACTIVE, freed)
end

if not receipt then
  local codes = apply_changes(holds)
  close_finished_leases(codes)
  if counted then free_places(codes) end
  receipt = table.concat(codes)
  write_receipt(receipt)
end

local reply = {receipt}
local i = string.find(receipt, 'c', 1, true)
while i and values[i] ~= nil do
  reply[#reply + 1] = outgoing(values[i])
  i = string.find(receipt, 'c', i + 1, true)
end
return reply
