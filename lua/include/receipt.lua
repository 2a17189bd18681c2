-- A client library sends a call again when its reply is lost. Each caller numbers its calls and
-- waits for one before it sends the next, so a receipt of the last is enough to spot a repeat.
-- Takes: the call's number, the receipt's life in ms. Fails with HCSTALE on an overtaken call.
local SEQUENCE, RECEIPT_LIFE = take_number(), take()

local receipt = redis.call('GET', RECEIPT)
if receipt then
  local space = string.find(receipt, ' ', 1, true)
  local last = tonumber(string.sub(receipt, 1, space - 1))
  if last > SEQUENCE then return redis.error_reply('HCSTALE a later call has overtaken this one') end
  receipt = last == SEQUENCE and string.sub(receipt, space + 1)
end

local function write_receipt(text)
  redis.call('SET', RECEIPT, int(SEQUENCE) .. ' ' .. text, 'PX', RECEIPT_LIFE)
end
