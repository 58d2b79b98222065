-- Shows that the owner is alive, if this server has it as the owner.
if head.token == ARGV[3] then
  redis.call('HSET', head_key, 'beat', integer(head.beat + 1))
end
return 1
