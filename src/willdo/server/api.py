"""The HTTP application, from the routes that the app hands it."""

from collections.abc import Iterable
from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi.middleware.cors import CORSMiddleware

from willdo import __version__
from willdo.core.settings import ServerSettings
from willdo.server.errors import ErrorBody, answer_errors
from willdo.server.gate import Gate
from willdo.server.identity import Identities


def create_api(routers: Iterable[APIRouter], settings: ServerSettings, identities: Identities) -> FastAPI:
    api = FastAPI(title="willdo", version=__version__, docs_url=None, redoc_url=None, redirect_slashes=False)
    failures: dict[int | str, dict[str, Any]] = {"4XX": {"model": ErrorBody}}
    for router in routers:
        api.include_router(router, responses=failures)
    answer_errors(api)
    api.add_middleware(Gate, settings=settings, identities=identities)
    if origins := settings.other_origins:
        api.add_middleware(CORSMiddleware, allow_origins=origins, allow_methods=["*"], allow_headers=["*"])
    return api
