-- wrk posts the lines of a file in turn, and ends by printing its figures as JSON.

local requests, sent = {}, 0

function init(arguments)
    wrk.headers["Content-Type"] = "application/json"
    if arguments[2] then
        wrk.headers["Authorization"] = "Bearer " .. arguments[2]
    end
    for body in io.lines(arguments[1]) do
        requests[#requests + 1] = wrk.format("POST", nil, nil, body)
    end
end

function request()
    sent = sent % #requests + 1
    return requests[sent]
end

function done(summary, latency)
    local errors = summary.errors
    print(string.format(
        '{"requests": %d, "seconds": %f, "failed": %d, "p50_ms": %f, "p99_ms": %f}',
        summary.requests,
        summary.duration / 1e6,
        errors.connect + errors.read + errors.write + errors.status + errors.timeout,
        latency:percentile(50) / 1e3,
        latency:percentile(99) / 1e3
    ))
end
