"""A willdo that never runs, in a folder that is thrown away, with one of the person's models."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from willdo.app import build
from willdo.core.config import Config
from willdo.core.errors import ModelError, NoModel
from willdo.core.home import Home
from willdo.core.model import Tier
from willdo.evaluation.bench import Bench
from willdo.models.tiers import targets
from willdo.store.migrate import migrate
from willdo.store.people import OWNER
from willdo.tools.tool import Audience


@asynccontextmanager
async def scratch_bench(config: Config, tier: Tier) -> AsyncIterator[tuple[Bench, str]]:
    """The bench and its model's name. It knows that model alone, so the other tier cannot stand in."""
    with TemporaryDirectory(prefix="willdo-eval-") as folder:
        app = build(_with_one_model(config, tier, Home(Path(folder))), "http://localhost")
        try:
            if not (trial := await app.router.test(Tier.FAST)).ok:
                raise ModelError(trial.cause)
            migrate(app.db.engine, app.home.backups)
            tools = app.turns.toolbox(app.catalogue.toolbox(OWNER, Audience.CHAT))
            yield Bench(app.router.model(Tier.FAST, urgent=True), app.prompts, tools), str(trial.model)
        finally:
            await app.router.aclose()
            app.db.close()


def _with_one_model(config: Config, tier: Tier, home: Home) -> Config:
    if not (target := targets(config.settings, {}).get(tier)):
        raise NoModel
    home.models, home.prompts = config.home.models, config.home.prompts
    key = target.settings.api_key
    scratch = Config(home, {"OPENAI_API_KEY": key.get_secret_value()} if key else {})
    scratch.update({"model": target.settings.model_dump(exclude={"api_key"}, exclude_none=True)})
    return scratch
