-- Adds the entry after `last`. If it is there already, the reply to an earlier try was lost.
local term, token, last = tonumber(ARGV[2]), ARGV[3], tonumber(ARGV[4])
if is_deposed(term, token) then
  return redis.error_reply('DEPOSED by a later owner')
end
if not is_intact(token, last) then
  return redis.error_reply('GAP in the journal')
end
if head.last == last then
  head.last = last + 1
  redis.call('XADD', journal_key, integer(head.last) .. '-0', 'records', ARGV[5])
end
-- A repeat writes too, since WAIT covers only what its own connection wrote.
redis.call('HSET', head_key, 'last', integer(head.last), 'format', raised_format(ARGV[6]))
return 1
