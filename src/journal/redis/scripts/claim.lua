-- Takes the lease, unless the head has changed since the caller read it.
local seen_term, seen_beat, seen_last = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local token, address, starts_over = ARGV[5], ARGV[6], ARGV[7] == '1'
if head.term ~= seen_term or head.beat ~= seen_beat or head.last ~= seen_last then
  return false
end
local now = microseconds()
local term = math.max(head.term + 1, head.lost + 1, now)
if head.lost > 0 or not is_complete or starts_over then
  redis.call('UNLINK', journal_key)
  head.first, head.lost = head.last + 1, term
end
redis.call('HSET', head_key, 'format', head.format, 'term', integer(term), 'token', token,
  'address', address, 'first', integer(head.first), 'lost', integer(head.lost))
return { term, head.first, head.last, head.lost > 0 and 1 or 0, now, now - head.skew, head.format }
