from pydantic import HttpUrl, PositiveFloat, PositiveInt

from willdo.core.settings.section import Secret, Section


class WebSettings(Section):
    """Fetching pages and searching the web."""

    allow_private: tuple[str, ...] = ()
    """Hosts that may be fetched although they are private, as in `["nas.local", "localhost:3000"]`."""
    timeout: PositiveFloat = 30
    """Seconds that a download may take, redirects included."""
    max_bytes: PositiveInt = 5_000_000
    """The largest page, once unpacked."""
    search_url: HttpUrl | None = None
    """A SearXNG server with its JSON format on. There is no `web.search` without one."""
    search_token: Secret | None = None
    """Sent to the search server as a bearer token."""
