-- For wrk: sends the requests of a file in turn. A line is a path and its headers, with tabs between them.
local requests, turn = {}, 0

function init(arguments)
  for line in io.lines(arguments[1]) do
    local path, headers = line:match("^([^\t]+)(.*)$")
    requests[#requests + 1] = "GET " .. path .. " HTTP/1.1\r\nHost: " .. wrk.headers.Host .. headers:gsub("\t", "\r\n") .. "\r\n\r\n"
  end
end

-- Each connection then rests for so long on average, as an open tab does.
local rest_ms = tonumber(os.getenv("REST_MS"))
if rest_ms > 0 then
  function delay()
    return math.random(2 * rest_ms)
  end
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('{"requests": %d, "seconds": %f, "bytes": %d, "p99_ms": %f, "errors": %d, "refusals": %d}\n',
    summary.requests, summary.duration / 1e6, summary.bytes, latency:percentile(99) / 1000,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout, errors.status))
end
