"""OAuth for servers at a URL. The owner signs in once, and the SDK keeps the tokens fresh."""

from urllib.parse import urlsplit

from mcp.client.oauth import AuthorizationRequiredError, FileOAuthStore, OAuthApp, OAuthError, UserAuth

from willdo.core.errors import InvalidInput, Unavailable
from willdo.core.home import Home
from willdo.core.redaction import keep_secret

# A sign-in is not tied to one browser, since its link may be opened from the terminal or on a phone.
_OWNER = "owner"


class SignIn:
    def __init__(self, home: Home, base_url: str) -> None:
        self._base_url = base_url.rstrip("/")
        self._app = OAuthApp(
            "willdo",
            store=FileOAuthStore(home.oauth, encryption_key=None),
            # One address for each issuer, so that no server can get hold of another's code.
            redirect_uri=f"{self._base_url}/oauth/{{issuer_hash}}/callback",
        )

    def auth(self, url: str) -> UserAuth:
        return self._app.auth(url, user_id=_OWNER)

    async def link(self, server: str, need: AuthorizationRequiredError) -> str:
        try:
            request = await need.start_authorization(session_id=_OWNER, data={"server": server})
        except OAuthError as error:
            raise Unavailable(
                f'It wants credentials, and signing in cannot start ({error}). Give it a key under "headers".'
            ) from None
        return request.url

    async def finish(self, callback_url: str) -> str:
        """The name of the server that is now signed in."""
        called = urlsplit(callback_url)
        # A proxy may have changed the scheme, host and leading path.
        as_sent = f"{self._base_url}/oauth/{called.path.rpartition('/oauth/')[2]}?{called.query}"
        try:
            result = await self._app.finish_authorization(as_sent, user_id=_OWNER, session_id=_OWNER)
        except OAuthError as error:
            raise InvalidInput(f"Signing in failed: {error}. `willdo tools` shows a fresh link.") from None
        return str(result.data["server"])

    async def guard_tokens(self, url: str) -> None:
        if tokens := await self.auth(url).get_tokens():
            keep_secret(tokens.access_token)
            keep_secret(tokens.refresh_token)
