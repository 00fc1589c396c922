"""Choose a model: one that willdo downloads and runs, your own server, or a hosted provider."""

import sys

import click

from willdo.cli import model_setup
from willdo.cli.connection import connect
from willdo.cli.exits import Exit
from willdo.cli.output import has_terminal, json_option, note, show


@click.command()
@click.option(
    "--local",
    is_flag=False,
    flag_value="",
    metavar="[MODEL]",
    help="Download and run a model: small (the default), qwen, a Hugging Face repository or a path.",
)
@click.option("--provider", metavar="NAME", help="ollama, lmstudio, llamacpp, vllm, openai, openrouter...")
@click.option("--base-url", metavar="URL", help="Any OpenAI-compatible endpoint.")
@click.option("--model", "name", metavar="NAME", help="The model's name at that endpoint.")
@click.option("--key-stdin", is_flag=True, help="Read the endpoint's key from standard input.")
@click.option("--deep", is_flag=True, help="Set the model that jobs use.")
@click.option("--yes", "-y", is_flag=True, help="Download without asking. Alone, it sets up a local model.")
@json_option
def command(
    local: str | None,
    provider: str | None,
    base_url: str | None,
    name: str | None,
    key_stdin: bool,
    deep: bool,
    yes: bool,
) -> None:
    is_endpoint = bool(provider or base_url or name or key_stdin)
    if is_endpoint and local is not None:
        raise click.UsageError("--local does not go with --provider, --base-url, --model or --key-stdin.")
    if not (is_endpoint or local is not None or yes or has_terminal()):
        note("There is no terminal to ask on. Run `willdo setup --local --yes`, or see `willdo setup -h`.")
        sys.exit(Exit.WAITING)
    setup = model_setup.ModelSetup(connect(), "deep" if deep else "fast", agreed=yes)
    if is_endpoint:
        trial = setup.endpoint(provider, base_url, name, sys.stdin.read() if key_stdin else None)
    else:
        trial = setup.guided() if local is None else setup.local(local)
    show(trial, model_setup.in_words(trial))
