"""What the benchmark gives each peer's server."""

import os

from stations import probe

PORT = int(os.environ["BENCH_PORT"])
MODEL_URL = os.environ["OPENAI_BASE_URL"]
TOOLS = [probe] if int(os.environ["BENCH_TOOLS"]) else []
UVICORN = {"host": "127.0.0.1", "port": PORT, "access_log": False, "log_level": "warning"}
