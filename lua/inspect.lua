-- Reads records and, if asked, values. It writes nothing.
--
-- Takes: '1' to read values, then fields.
-- Returns: the time, the number of records and results, and field, value, record, lease deadline
--   for each field or, with values, for as many as the budget allows.
--#include context
--#include records
--#include read

local with_values = take_flag()
local fields = take_list(#ARGV - taken)
local records = read_records(fields)
local values = with_values and read_values(fields) or records

local entries = {}
for i = 1, #values do
  local n = #entries
  entries[n + 1], entries[n + 2] = fields[i], outgoing(with_values and values[i])
  entries[n + 3], entries[n + 4] = records[i] or '', deadline_of(records[i])
end
return {now, redis.call('HLEN', STATUS), entries}
