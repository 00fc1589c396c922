import pytest

from tests.tools.bench import tool
from willdo.core.settings import ToolSettings
from willdo.tools.policy import Policy, apply_settings, configured_policy, default_policy
from willdo.tools.tool import Bookkeeping, Effect


@pytest.mark.parametrize(
    ("settings", "policy"),
    [
        ({}, None),
        ({"allow": ["gitlab.*", "git"]}, None),
        ({"allow": ["git.*"]}, Policy.ALLOW),
        ({"allow": ["git.commit"], "deny": ["*"]}, Policy.DENY),
        ({"allow": ["git.commit"], "ask": ["git.*"]}, Policy.ALLOW),
        ({"allow": ["git.commit"], "ask": ["git.commit*"]}, Policy.ALLOW),
        ({"allow": ["*"], "ask": ["git.*"]}, Policy.ASK),
        ({"allow": ["git.*"], "ask": ["git.*"]}, Policy.ASK),
        ({"deny": [" Git.* "]}, Policy.DENY),
        ({"allow": ["git.[bc]ommit"]}, None),
    ],
)
def test_deny_beats_all_and_otherwise_the_more_specific_pattern_wins(settings, policy):
    assert configured_policy(ToolSettings(**settings), "git.commit") is policy


def test_only_reading_and_bookkeeping_run_unasked():
    assert default_policy(tool(effect=Effect.READ_ONLY)) is Policy.ALLOW
    assert default_policy(tool(bookkeeping=Bookkeeping.LASTING)) is Policy.ALLOW
    assert default_policy(tool(effect=Effect.IDEMPOTENT)) is Policy.ASK
    assert default_policy(tool()) is Policy.ASK


def test_settings_override_a_tools_effect_and_make_it_job_only():
    settings = ToolSettings(
        read_only=["wo.*"], unsafe=["wo.close"], idempotent=["wo.set_*"], job_only=["wo.c*"]
    )
    listing, close, setter = (
        apply_settings(settings, tool(f"wo.{name}")) for name in ("list", "close", "set_due")
    )
    assert [listing.effect, close.effect, setter.effect] == [
        Effect.READ_ONLY,
        Effect.UNSAFE,
        Effect.IDEMPOTENT,
    ]
    assert [listing.job_type, close.job_type] == [None, "general"]
    assert apply_settings(settings, tool("wo.copy", job_type="mail")).job_type == "mail"
