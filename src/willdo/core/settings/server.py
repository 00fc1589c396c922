from pydantic import Field, NonNegativeInt

from willdo.core.settings.section import Section


class ServerSettings(Section):
    """Who can reach willdo. These take effect at the next start."""

    host: str = "127.0.0.1"
    """The address to listen on."""
    port: int = Field(default=8321, ge=0, le=65535)
    """The port to listen on."""
    public_url: str | None = Field(default=None, pattern=r"^https?://[^/\s]+")
    """The address behind a proxy or from a phone. It sets the allowed host, links and a Secure cookie."""
    cors_origins: tuple[str, ...] = ()
    """Origins of other pages that may call the API with a token, such as `http://localhost:3000`."""
    requests_per_minute: NonNegativeInt = 1_200
    """Requests that each person but the owner may make on one node. 0 turns the limit off."""

    @property
    def other_origins(self) -> list[str]:
        """`cors_origins` as browsers send them."""
        return [origin.rstrip("/").lower() for origin in self.cors_origins]
