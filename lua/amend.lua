-- Changes entries that nobody holds. A change's guard is the record that the caller saw, or ''
-- for none, which also makes a repeated call harmless. A changed field that is given no due time
-- loses the one it had.
--
-- Takes: changes.
-- Returns: the codes as a string.
--#include context
--#include records
--#include read
--#include write
--#include changes

local function unheld(seen, op, record, _, at)
  local only_reschedules = ARGV[at + RECORD] == '=' and op.action ~= 's' and op.action ~= 'd'
  return (record or '') == seen and (only_reschedules or deadline_of(record) <= now)
end

local codes, not_due = apply_changes(unheld)
call_each('ZREM', DUE, not_due)
return table.concat(codes)
