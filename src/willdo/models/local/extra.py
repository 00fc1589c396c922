"""The libraries that only a local model needs."""

from importlib.util import find_spec

from willdo.core.errors import Unavailable


def require(*modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise Unavailable(
            f"A local model needs {' and '.join(missing)}. Install willdo with its `local` extra: "
            "run `make run`, or `pip install '.[local]'`, in willdo's folder."
        )
