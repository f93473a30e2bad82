-- A wrk script that posts a review with another uid and object name in every request.
-- Its argument is the file that holds the review.

local head, middle, tail
local count = 0

function init(args)
  local file = assert(io.open(args[1], "rb"))
  local review = file:read("*a"):gsub('"uid":"[^"]*"', '"uid":"@@@@@@@@@@"', 1)
  review = review:gsub('"metadata":{"name":"', '%0@@@@@@@@@@', 1)
  file:close()
  local whole = wrk.format("POST", nil, { ["Content-Type"] = "application/json" }, review)
  head, middle, tail = whole:match("^(.-)@@@@@@@@@@(.-)@@@@@@@@@@(.*)$")
end

function request()
  count = count + 1
  local serial = string.format("%010d", count)
  return head .. serial .. middle .. serial .. tail
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  io.write(string.format("result %d %.2f %d\n", summary.requests / summary.duration * 1e6,
    latency:percentile(99) / 1e3, failed))
end
