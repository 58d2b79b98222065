-- Renews the lease. If Redis has lost anything of this owner's, it starts a new journal, which
-- counts as lost until a snapshot is in it. Gives the time, whether the lease was renewed, and
-- whether the journal needs that snapshot.
local term, token, last = tonumber(ARGV[2]), ARGV[3], tonumber(ARGV[4])
local address, ledger_time, sole_owner_until = ARGV[5], tonumber(ARGV[6]), tonumber(ARGV[7])
if is_deposed(term, token) then
  return redis.error_reply('DEPOSED by a later owner')
end
local now = microseconds()
redis.call('HSET', head_key, 'beat', integer(head.beat + 1))
if not is_intact(token, last) then
  head.lost = term
  redis.call('HSET', head_key, 'lost', ARGV[2])
  -- A successor's claim may be among what was lost, so it gets time to renew first.
  if now >= sole_owner_until then
    return { now, 0, 1 }
  end
  redis.call('UNLINK', journal_key)
  redis.call('HSET', head_key, 'format', raised_format(ARGV[8]), 'term', ARGV[2], 'token', token,
    'address', address, 'first', integer(last + 1), 'last', ARGV[4])
end
redis.call('HSET', head_key, 'skew', integer(now - ledger_time))
return { now, 1, head.lost > 0 and 1 or 0 }
