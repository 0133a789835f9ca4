# These lines do not identify a crash, but they show how far a start has got. Each engine adds its
# own in crashes/landmarks.yaml in its folder, under the same keys. It may leave any key out.

# A mark is a list of plain phrases, which may appear anywhere in a line.
marks:
  # A new start begins.
  begins: []
  # The engine has got further, so it has survived any earlier error.
  advances: []
  # The server has finished starting. Uvicorn writes these lines.
  ready:
    - Application startup complete
    - Uvicorn running on
  # The server has answered a request. Uvicorn writes these lines too.
  serves:
    - '" 200 OK'
    - '" 400 Bad Request'
    - '" 401 Unauthorized'
    - '" 404 Not Found'
  # The engine has been told to stop, so later errors are no crash.
  stops: []
  # The traceback that follows is the fatal one.
  announces: []
  # The engine has died.
  fatal:
    - Application startup failed
    - terminate called
    - Fatal Python error

# A line with no level is tried against the signatures only if it has one of these phrases, in upper
# or lower case.
trouble: [error, fail, exception, fatal, cannot, "can't", "couldn't", "could not", unable, invalid,
  unknown, "not ", "no ", requires, assert, abort, kill, fault, illegal, insufficient, terminat,
  exit, interrupt, "what()", died, panic, denied, unsupported]

# A line that has one of these is tried against the signatures, although it is logged as a warning.
errors_as_warnings:
  - NCCL WARN

# A line is tried against the signatures of waits only if it has one of these.
wait_phrases: ["%|"]

# The values below are regular expressions.

# A logger puts one of these before its message, and the first group is the level. They are tried in
# order, and the engines' come first, because a collector may put a level of its own before theirs.
headers:
  # This first one is torch's header.
  - '^\[?([IWEF])\d{3,4} [\d:.]+ .{0,80}?\] '
  - '^(?:[^ ]+ +){0,4}?[\[ ]*(DEBUG|INFO|WARNING|ERROR|CRITICAL|WARN|FATAL)(?:\]|:| -|(?= )) ?'
  - '(?i)(?:^|: |\[)\w*(W)arning(?:: |\])'

# Native code begins a message with one of these, which name the function that logs it.
function_prefixes: []

# These only repeat that something failed.
echoes:
  - CancelledError|BrokenPipeError|ConnectionResetError
  # With any other message, these two are errors in their own right.
  - EOFError:?$
  - 'ZMQError(?:$|: (?:Context was terminated|Socket operation on non-socket|not a socket))'
  - Exception in ASGI|Application startup failed
  - Connection (?:closed|reset) by peer
  - terminate called
  - '^KeyboardInterrupt$'

# The engine dies straight after it logs one of these, even if it was serving.
aborts:
  - (?:^|\d )Aborted(?:$|\s+\(core dumped\))

# These say where the engine gave up, and a line near them says why. A later error is preferred to
# one of these, and otherwise the line above is quoted with it.
vague:
  - (?:^|\d )Aborted(?:$|\s+\(core dumped\))

# These look like errors but are not, or are only the fixed lines of a traceback.
harmless:
  - ^Traceback \(most|^During handling of|^The above exception|^Exception ignored|^Process \S+:$
  - Unable to register cu\w+ factory|^numa_\w+ failed|get_mempolicy|set_mempolicy
  - exited with code 0
  - ^Could not attach to process
  - destroy_process_group|leaked (?:semaphore|shared_memory)

# These quote a client's request or the answer to it, so nothing in them is evidence.
requests: []

# An engine that waits may still log these, so they do not end a wait. Nor does a warning or a debug
# line. Unlike the other patterns, these see the logger's header too.
chatter:
  - NCCL INFO|^[NR]CCL version
  - '" 503 Service Unavailable'
  - Shutting down|^Terminated$|^\^C|exited with code

# These end any wait, although they do not show that the engine has survived an earlier error.
resumes:
  - '\d%\|'

# A signature's text may use these numbers, from any line of the same start.
figures: []

# This maps each part of the launcher's plan for the host's memory to the way to make it smaller.
memory_parts: {}

# An error that matches no signature gets the fix of the first hint that matches it. A hint is tried
# on the files of the traceback's last frames, one to a line, with the error as the last line.
hints:
  - match: '(?:Import|ModuleNotFound)Error'
    fix: a package is absent or has the wrong version, so use the engine's own image, or reinstall it
  - match: '(?i)NotImplementedError|not (?:yet |currently )?(?:supported|implemented)|unsupported|(?:does not|doesn''t|only) support'
    fix: remove the setting that asks for what the error names, or use a newer engine
  - match: 'FileNotFoundError|No such file or directory|: (?:command )?not found'
    fix: check that the file or the program that it names exists inside the container
  - match: 'JSONDecodeError|UnpicklingError|Ran out of input|UnicodeDecodeError'
    fix: a file that the engine reads is damaged, so download the model again, and empty the caches
  - match: '(?:Connect|Connection|Proxy|Protocol)Error|(?:Read|Connect)Timeout|[Ff]ailed to connect|name resolution'
    fix: check that the container can reach the address, through `HTTPS_PROXY` if necessary
  - match: 'validation errors? for'
    fix: correct the setting that it names. If you did not set it, it comes from the model's config
