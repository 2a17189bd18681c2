-- Stores the caller's marks and members, as a first claim would. Repeating it is harmless.
--#include context

if not meta.marks then redis.call('HSET', META, 'format', FORMAT, 'marks', MARKS, 'members', MEMBERS) end
return 1
