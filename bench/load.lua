-- Sends requests that load.py built ahead, so that wrk costs every server the same.
--   wrk -t1 ... -- FILE         goes round the NUL-terminated requests in FILE
--   wrk -t1 ... -- FILE PROOF   sends each once; every answer must be 2xx and contain PROOF

local ffi = require("ffi")
ffi.cdef("int getpid(void); int kill(int pid, int signal);")
local SIGINT = 2

-- wrk has no way to leave a connection idle, but a request that never ends does it.
local UNFINISHED = "GET /"

local requests = {}
local sent, answered = -1, 0 -- wrk calls request() once to check it, and sends nothing
local worker

-- Stops the connections, and wakes the main thread, which sleeps for the whole duration.
local function finish()
  wrk.thread:stop()
  ffi.C.kill(ffi.C.getpid(), SIGINT)
end

local function send_once(proof)
  function request()
    sent = sent + 1
    return requests[math.max(sent, 1)] or UNFINISHED
  end

  function response(status, _, body)
    answered = answered + 1
    if status >= 300 or not body:find(proof, 1, true) then
      fault = fault or ("HTTP %d %s"):format(status, body)
    end
    if fault or answered == #requests then finish() end
  end
end

function setup(thread)
  worker = thread
end

function init(args)
  for text in assert(io.open(args[1], "rb")):read("*a"):gmatch("(%Z+)%z") do
    requests[#requests + 1] = text
  end
  if args[2] then send_once(args[2]) end
  collectgarbage()
  print("ready")
  io.flush()
  io.read() -- until the others are ready too
end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end

function done(summary, latency)
  local fault = worker:get("fault")
  for kind, count in pairs(summary.errors) do
    if count > 0 then fault = fault or ("%d %s errors"):format(count, kind) end
  end
  if fault then
    print("void " .. fault)
  else
    print(("result %d %d %d"):format(summary.requests, summary.duration, latency:percentile(99)))
  end
end
