"""Whether a call may go out, and with exactly which arguments."""

from fnmatch import fnmatchcase

from willdo.core.calls import NewQuestion, QuestionKind
from willdo.core.config import Config
from willdo.core.errors import WilldoError
from willdo.core.redaction import redact
from willdo.core.values import JsonObject
from willdo.runs import keys
from willdo.runs.journal import Journal
from willdo.runs.secrets import with_secrets
from willdo.tools.policy import Policy, configured_policy, default_policy
from willdo.tools.tool import Audience, Bookkeeping, Effect, Reads, RunContext, Tool


class Denied(WilldoError):
    """The policy or the person said no."""


class Approvals:
    def __init__(self, journal: Journal, config: Config) -> None:
        self._journal = journal
        self._config = config

    async def cleared(
        self, tool: Tool, args: JsonObject, context: RunContext, insist: bool, is_repeat: bool
    ) -> JsonObject:
        """The arguments that may be sent. Raises `Denied`, or `Waiting` while the person has not said."""
        policy = self._policy_unless_denied(tool)
        if is_repeat and (tool.composite or tool.effect is not Effect.IDEMPOTENT):
            return args
        key = keys.approval(context.key)
        reason = (
            "" if key in self._journal.questions else await self._reason(tool, args, context, policy, insist)
        )
        if reason is not None and not is_repeat:
            args = await self._approved(key, tool, args, context, reason)
        if self._has_gone_stale(tool, key):
            reason = (
                "This run was interrupted a long time ago, or came back with a backup. "
                "This may have been done already, or no longer be wanted."
            )
            args = await self._approved(
                keys.approval(context.key, self._journal.run.stale_since), tool, args, context, reason
            )
        return args

    async def rehearse(self, tool: Tool, args: JsonObject, context: RunContext) -> None:
        """Nobody is asked about a write that will not be made, but it fails where it would fail unasked."""
        self._policy_unless_denied(tool)
        if tool.preview:
            await tool.preview(args, context)

    def _policy_unless_denied(self, tool: Tool) -> Policy | None:
        policy = configured_policy(self._config.settings.tools, tool.name)
        if policy is Policy.DENY:
            raise Denied(f"{tool.name} is denied by `[tools] deny` in config.toml.")
        return policy

    async def _reason(
        self, tool: Tool, args: JsonObject, context: RunContext, policy: Policy | None, insist: bool
    ) -> str | None:
        """Why to ask: `None` for no need, and empty when the policy simply says so."""
        if tool.job_type and tool.ends_turn and context.audience is Audience.CHAT:
            return None  # It only starts a job, and the job's own call is the one to approve.
        if insist and tool.effect is not Effect.READ_ONLY:
            return "This step was planned after reading what tools returned."
        if policy is Policy.ALLOW or any(fnmatchcase(tool.name, name) for name in self._journal.run.granted):
            return None
        if (policy or default_policy(tool)) is Policy.ASK:
            return ""
        if tool.bookkeeping is Bookkeeping.LASTING and Reads.OUTSIDE in context.has_read:
            return "This run has read outside content, which could have put it up to this."
        return await tool.concern(args, context) if tool.concern else None

    async def _approved(
        self, key: str, tool: Tool, args: JsonObject, context: RunContext, reason: str
    ) -> JsonObject:
        detail = (
            await tool.preview(args, context) if tool.preview and key not in self._journal.questions else None
        )
        text = f"Run {tool.name}? {reason}".strip()
        ask = NewQuestion(
            kind=QuestionKind.APPROVAL, text=text, tool=tool.name, args=redact(args), detail=redact(detail)
        )
        answer = await self._journal.ask(key, ask)
        if not answer.approved:
            raise Denied(f"The person denied {tool.name}. {answer.text or 'Do not try it another way.'}")
        # The stored arguments, never this replay's: what was approved is what runs.
        approved = answer.args if answer.args is not None else self._journal.questions[key].args or {}
        return with_secrets(approved, args)

    def _has_gone_stale(self, tool: Tool, key: str) -> bool:
        since, approval = self._journal.run.stale_since, self._journal.questions.get(key)
        if since is None or tool.effect is Effect.READ_ONLY or tool.composite:
            return False
        return not (approval and approval.closed_at and approval.closed_at >= since)
