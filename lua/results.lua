-- Reads sidecar results. It writes nothing.
--
-- Takes: fields.
-- Returns: the result of each, or -1 if it has none, for as many as the budget allows.
--#include context
--#include records
--#include read

local names = take_list(#ARGV - taken)
for i = 1, #names do names[i] = RESULT .. names[i] end
local results = read_values(names, STATUS)
for i = 1, #results do results[i] = results[i] or -1 end
return results
