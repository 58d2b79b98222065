-- Reads the head. If it is behind what the caller has seen, marks the loss for whoever owns next.
local seen_term, seen_last = tonumber(ARGV[2]), tonumber(ARGV[3])
if head.term < seen_term or (head.term == seen_term and head.last < seen_last) then
  head.lost = math.max(head.lost, seen_term)
  -- With this `first` the count of entries cannot match, so a live owner starts a new one.
  redis.call('HSET', head_key, 'lost', integer(head.lost), 'first', 0)
end
local is_lost = head.lost > 0 or not is_complete
return { head.term, head.beat, head.first, head.last, head.address, is_lost and 1 or 0 }
