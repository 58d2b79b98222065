-- Drops some of the entries before `first`, where a complete snapshot starts, and says whether
-- there is no more to do. The head follows each slice, since every script counts the entries.
-- Replay starts at the first snapshot that it finds, so a journal that is partly trimmed opens.
local token, last, first = ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5])
-- Redis does nothing else while it frees them, and each may be 256 KiB.
local slice = 100
-- A snapshot that began before a loss has lost its beginning.
if not is_intact(token, last) or first < head.first then
  return 1
end
local kept = math.min(first, head.first + slice)
redis.call('XTRIM', journal_key, 'MINID', integer(kept) .. '-0')
redis.call('HSET', head_key, 'first', integer(kept), 'lost', 0)
return kept == first and 1 or 0
