-- Releases the lease, so that the next owner need not wait for it to run out.
local token, last = ARGV[3], tonumber(ARGV[4])
if head.token == token then
  redis.call('HSET', head_key, 'token', '', 'address', '')
end
if not is_deposed(tonumber(ARGV[2]), token) and not is_intact(token, last) then
  redis.call('HSET', head_key, 'lost', ARGV[2])
end
return 1
