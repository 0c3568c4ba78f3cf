-- For wrk: posts the file named by the first argument, and ends with one line of JSON.
wrk.method = "POST"

function init(args)
  wrk.body = io.open(args[1], "rb"):read("*a")
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"requests": %d, "seconds": %f, "p99": %f, "failures": %d}',
    summary.requests, summary.duration / 1e6, latency:percentile(99) / 1e6,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout
  ))
end
