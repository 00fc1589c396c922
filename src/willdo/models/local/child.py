"""The engine's process: llama.cpp's server, alive for as long as its standard input is open.

It reads its settings as one line of JSON and answers with one line, its address. The system closes the pipe
however the parent ends, so the server cannot be orphaned.
"""

import ctypes
import json
import os
import signal
import sys
import threading
from typing import Any

WARNINGS_AND_ERRORS = 2
PROMPT_CACHE_MIB = 1024
PR_SET_PDEATHSIG = 1


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    _end_with_parent()
    # Whatever llama.cpp prints goes to the log, so that the parent reads the address and nothing else.
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    server = _serve(**settings)
    print(server.listening_address, file=answer, flush=True)
    threading.Event().wait()


def _serve(model_path: str, api_key: str, window: int, threads: int) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = model_path
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [api_key]
    params.n_ctx = window
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    params.cache_ram_mib = PROMPT_CACHE_MIB
    params.ui = params.endpoint_slots = False
    params.verbosity = WARNINGS_AND_ERRORS
    return xllamacpp.Server(params)


def _end_with_parent() -> None:
    threading.Thread(target=_exit_when_input_closes, daemon=True).start()
    # Loading a model holds the interpreter's lock, so that thread cannot run meanwhile. The kernel can.
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def _exit_when_input_closes() -> None:
    while os.read(0, 1):
        pass
    os._exit(0)


if __name__ == "__main__":
    main()
