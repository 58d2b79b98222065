-- Gives the commands that the scripts use and the caller's ACL forbids. Some are needed only
-- rarely, and a script that fails halfway is not undone.
local commands = {
  { 'HSET', head_key, 'field', 'value' },
  { 'TIME' },
  { 'UNLINK', journal_key },
  { 'XADD', journal_key, '*', 'field', 'value' },
  { 'XRANGE', journal_key, '-', '+' },
  { 'XTRIM', journal_key, 'MINID', '0' },
  { 'HMGET', head_key, 'field' },
  { 'XLEN', journal_key },
  { 'EVAL', '', '0' },
}
if tonumber(ARGV[2]) > 0 then
  commands[#commands + 1] = { 'WAIT', '0', '0' }
end
local forbidden = {}
for _, command in ipairs(commands) do
  if not redis.acl_check_cmd(unpack(command)) then
    forbidden[#forbidden + 1] = command[1]
  end
end
return forbidden
