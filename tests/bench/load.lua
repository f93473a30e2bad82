-- A wrk script that posts JSON with another object name, and uid if it has one, in every request.
-- Its arguments are the file and, optionally, the requests per second to offer.

local ffi = require("ffi")
ffi.cdef("struct moment { long seconds, nanoseconds; }; int clock_gettime(int clock, struct moment *out);")

local MARK = "@@@@@@@@@@"
local parts = {}
local moment = ffi.new("struct moment")

local function now_ms()
  ffi.C.clock_gettime(1, moment)
  return tonumber(moment.seconds) * 1e3 + tonumber(moment.nanoseconds) / 1e6
end

-- Starting from the clock keeps the names of one run apart from those of the next.
local serial = math.floor(now_ms()) % 1e7 * 1e3

function init(args)
  local file = assert(io.open(args[1], "rb"))
  local body = file:read("*a"):gsub('"uid":"[^"]*"', '"uid":"' .. MARK .. '"', 1)
  body = body:gsub('"metadata":{"name":"', "%0" .. MARK, 1)
  file:close()
  local token = os.getenv("BEARER_TOKEN")
  local headers = { ["Content-Type"] = "application/json", Authorization = token and "Bearer " .. token }
  for part in (wrk.format("POST", nil, headers, body) .. MARK):gmatch("(.-)" .. MARK) do
    parts[#parts + 1] = part
  end
  if args[2] then
    -- Each request takes the next slot of one schedule, whatever became of those before it.
    local slot
    delay = function()
      local now = now_ms()
      slot = (slot or now) + 1e3 / args[2]
      return math.max(slot - now, 0)
    end
  end
end

function request()
  serial = serial + 1
  return table.concat(parts, string.format("%010.0f", serial))
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  io.write(string.format("result %.1f %.2f %.2f %d\n", summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3, failed))
end
