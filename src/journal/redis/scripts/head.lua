-- Every script starts with this. KEYS are the head (a hash) and the journal (a stream).
-- ARGV[1] is the newest format that the calling build reads.
local head_key, journal_key = KEYS[1], KEYS[2]
local fields = redis.call('HMGET', head_key,
  'format', 'term', 'token', 'address', 'beat', 'first', 'last', 'lost', 'skew')
if (tonumber(fields[1]) or 0) > tonumber(ARGV[1]) then
  return redis.error_reply('NEWERFORMAT ' .. fields[1])
end
local head = {
  -- The journal's format, which never falls.
  format = tonumber(fields[1]) or 1,
  -- Rises with each owner. It starts from the time, so it also rises past a flush.
  term = tonumber(fields[2]) or 0,
  -- The owner's random token and address. Both are empty once it has released the lease.
  token = fields[3] or '',
  address = fields[4] or '',
  -- Counts renewals.
  beat = tonumber(fields[5]) or 0,
  -- The journal holds the entries first-0 to last-0.
  first = tonumber(fields[6]) or 1,
  last = tonumber(fields[7]) or 0,
  -- The term whose entries are missing, until a snapshot makes up for them. Otherwise 0.
  lost = tonumber(fields[8]) or 0,
  -- Microseconds by which Redis's clock is ahead of the ledger's.
  skew = tonumber(fields[9]) or 0,
}
local is_complete = redis.call('XLEN', journal_key) == head.last - head.first + 1

-- Lua would write large numbers with an exponent.
local function integer(number)
  return string.format('%.0f', number)
end

local function microseconds()
  local time = redis.call('TIME')
  return time[1] * 1000000 + time[2]
end

-- An owner states its format with each write, since a failover may have lost an earlier one.
local function raised_format(format)
  return math.max(head.format, tonumber(format))
end

-- Whether a later owner has replaced this one, or it has released the lease.
local function is_deposed(term, token)
  return math.max(head.term, head.lost) > term or (head.term == term and head.token ~= token)
end

-- Whether Redis still has this owner's lease, and its entries up to `last`.
local function is_intact(token, last)
  return head.token == token and is_complete and head.last >= last
end

