-- The shared cjson takes 0x1F and 01 for numbers. miniredis has a strict one, and no cjson.new.
local function strict_decoder()
  if not cjson.new then return cjson.decode end
  local json = cjson.new()
  json.decode_invalid_numbers(false)
  return json.decode
end

-- Tells the entries that can be marked by appending: small JSON objects with members but no marks.
-- It may say no to any entry, which then goes to the replica. It must never say yes to one that
-- the replica's parser would not find pending.
local function plain_test(longest, result_name, watched_names)
  local drops_nulls = cjson.null == nil

  local watched, harmless = {}, {}
  for _, name in ipairs(watched_names) do watched[string.lower(name)] = true end

  local find, byte, decode = string.find, string.byte, nil
  return function(value)
    if #value > longest or byte(value, -1) ~= 125 -- a closing brace
      or find(value, result_name, 1, true) -- likely done: spare the decoding
      or find(value, '\0', 1, true) -- cjson stops reading there
      or (drops_nulls and find(value, 'null', 1, true)) then
      return false
    end
    decode = decode or strict_decoder()
    local decoded, entry = pcall(decode, value)
    if not decoded or not entry or next(entry) == nil then return false end
    for name in pairs(entry) do
      if not harmless[name] then
        if watched[string.lower(name)] then return false end
        harmless[name] = true
      end
    end
    return true
  end
end
