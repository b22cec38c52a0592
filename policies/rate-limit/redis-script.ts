/**
 * Settles a list of charges in order, each on all of its buckets or on none.
 *
 * KEYS are the buckets. Each is stored as "TOKENS MILLISECONDS", and expires when it would be full again.
 * ARGV[1] is JSON: for each charge, `[cost, key, requestsPerSecond, burstSize, key, ...]`, with keys by their place in KEYS.
 * The reply has two integers for each charge: the wait in milliseconds (0 if it was taken), and the bucket that sets it.
 */
export const TAKE_SCRIPT = `
local LONGEST = 2 ^ 45
local clock = redis.call("TIME")
local now = clock[1] * 1000 + clock[2] / 1000
local stored = redis.call("MGET", unpack(KEYS))
local levels, lifetimes, reply = {}, {}, {}

local function level(key, rate, burst)
  if not levels[key] then
    local tokens, at = string.match(stored[key] or "", "^(%S+) (%S+)$")
    levels[key] = tokens and tokens + math.max(0, now - at) * rate / 1000 or burst
  end
  return math.min(burst, levels[key])
end

for _, charge in ipairs(cjson.decode(ARGV[1])) do
  local cost, wait, slowest = charge[1], 0, 0
  for i = 2, #charge, 3 do
    local key, rate, burst = unpack(charge, i, i + 2)
    local needed = math.ceil((math.min(cost, burst) - level(key, rate, burst)) * 1000 / rate)
    if needed > wait then wait, slowest = needed, (i - 2) / 3 end
  end
  if wait == 0 then
    for i = 2, #charge, 3 do
      local key, rate, burst = unpack(charge, i, i + 2)
      levels[key] = level(key, rate, burst) - cost
      lifetimes[key] = math.ceil((burst - levels[key]) * 1000 / rate) + 1000
    end
  end
  reply[#reply + 1] = math.min(wait, LONGEST)
  reply[#reply + 1] = slowest
end

for key, lifetime in pairs(lifetimes) do
  local value = string.format("%.17g %.3f", levels[key], now)
  redis.call("SET", KEYS[key], value, "PX", string.format("%.0f", math.min(lifetime, LONGEST)))
end
return reply
`;
