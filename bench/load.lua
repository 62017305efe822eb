-- Sends requests that load.py built ahead, so that wrk costs every server the same.
--   wrk -t1 ... -- FILE         goes round the NUL-terminated requests in FILE
--   wrk -t1 ... -- FILE PROOF   sends each once; every answer must be 2xx and contain PROOF

local ffi = require("ffi")
ffi.cdef("int getpid(void); int kill(int pid, int signal); void *malloc(size_t size);")
local SIGINT = 2

-- wrk has no way to leave a connection idle, but a request that never ends does it.
local UNFINISHED = "GET /"

-- Requests are kept off Lua's heap, where its collector would stop wrk for 20 ms at a time.
local requests, size
local at, sent, answered = 0, -1, 0 -- wrk calls request() once to check it, and sends nothing
local worker

-- Stops the connections, and wakes the main thread, which sleeps for the whole duration.
local function finish()
  wrk.thread:stop()
  ffi.C.kill(ffi.C.getpid(), SIGINT)
end

local function take()
  local text = ffi.string(requests + at)
  sent = sent + 1
  if sent > 0 then at = at + #text + 1 end
  return text
end

local function send_once(proof)
  function request()
    return at < size and take() or UNFINISHED
  end

  function response(status, _, body)
    answered = answered + 1
    if status >= 300 or not body:find(proof, 1, true) then
      fault = fault or ("HTTP %d %s"):format(status, body)
    end
    if fault or (at == size and answered == sent) then finish() end
  end
end

function setup(thread)
  worker = thread
end

local function load(path)
  local all = assert(io.open(path, "rb")):read("*a")
  size = #all
  requests = ffi.cast("char *", ffi.C.malloc(size))
  ffi.copy(requests, all, size)
end

function init(args)
  load(args[1])
  if args[2] then send_once(args[2]) end
  collectgarbage()
  print("ready")
  io.flush()
  io.read() -- until the others are ready too
end

function request()
  if at == size then at = 0 end
  return take()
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
