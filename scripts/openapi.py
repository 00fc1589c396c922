"""Print the API's OpenAPI schema, from which the page's types are generated. No server is started."""

import json
import tempfile
from pathlib import Path

from willdo.app import App
from willdo.core.config import Config
from willdo.core.home import Home


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        schema = App(Config(Home(Path(folder)), environment={}), "http://127.0.0.1").api().openapi()
    print(json.dumps(schema))


if __name__ == "__main__":
    main()
