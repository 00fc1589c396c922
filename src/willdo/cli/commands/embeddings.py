"""Download the small model that lets willdo find tools by meaning, and in other languages."""

import asyncio

import click

from willdo.cli.output import json_option, note, show
from willdo.core.home import Home
from willdo.models.local import fetch_files
from willdo.models.local.extra import require
from willdo.tools.embeddings import FILES, LIBRARIES, MODEL, Embeddings


@click.command()
@json_option
def command() -> None:
    """Download the embedding model (220 MB), with which tools are found by meaning. No restart is needed."""
    require("huggingface_hub", *LIBRARIES)
    home = Home()
    home.create()
    embeddings = Embeddings(home.models)
    if not embeddings.is_installed:
        note(f"Downloading {MODEL} (220 MB)...")
        asyncio.run(fetch_files(MODEL, FILES, embeddings.folder))
    show(
        {"model": MODEL, "folder": str(embeddings.folder)},
        f"Tools are found by meaning too. To turn that off, delete {embeddings.folder} and restart.",
    )
