"""What every table of `config.toml` has in common."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, SecretStr

from willdo.core.redaction import keep_secret


class Section(BaseModel):
    """Each field's docstring is its entry in the settings reference."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


def _guarded(secret: SecretStr) -> SecretStr:
    keep_secret(secret.get_secret_value())
    return secret


def _guarded_password(secret: SecretStr) -> SecretStr:
    keep_secret(secret.get_secret_value(), is_password=True)
    return secret


Secret = Annotated[SecretStr, AfterValidator(_guarded)]
Password = Annotated[SecretStr, AfterValidator(_guarded_password)]
