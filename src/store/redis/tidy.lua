-- Follows each apalis call, and leaves only the waiting jobs: bounded, and set to expire.
local active, data, meta, scheduled, workers, inflight, signal = unpack(KEYS)
local backlog, lifetime, bell = tonumber(ARGV[1]), ARGV[2] * 1000, ARGV[3]

local function forget(id)
  redis.call('HDEL', data, id)
  redis.call('DEL', meta .. ':' .. id)
end

for _, id in ipairs(redis.call('SMEMBERS', inflight)) do forget(id) end

-- The list may have expired or been evicted, and left its jobs behind.
local left = redis.call('PTTL', active)
if left == -2 then
  for _, id in ipairs(redis.call('HKEYS', data)) do
    if not redis.call('ZSCORE', scheduled, id) then forget(id) end
  end
end

-- apalis schedules a job by the pusher's clock, and would hide it from a worker whose clock is behind.
local pushed = redis.call('ZRANGE', scheduled, 0, -1)
redis.call('DEL', scheduled, workers, inflight, signal)
if #pushed == 0 then return end

-- A backlog expires as one, and its list goes first, so that no listed job lacks its parts.
if left <= 0 then left = lifetime end
for _, id in ipairs(pushed) do
  redis.call('RPUSH', active, id)
  redis.call('PEXPIRE', meta .. ':' .. id, left + 1000)
end
for _ = backlog + 1, redis.call('LLEN', active) do forget(redis.call('LPOP', active)) end
redis.call('PEXPIRE', data, left + 1000)
redis.call('PEXPIRE', active, left)
redis.call('PUBLISH', bell, '')
