from benchmarks.drill.run import drill


async def test_a_short_kill_drill_loses_nothing_and_doubles_nothing(tmp_path):
    result = await drill(tmp_path, kills=5)

    assert result.is_clean, result.faults
    assert result.counts["runs accepted"] and result.counts["effects"]
