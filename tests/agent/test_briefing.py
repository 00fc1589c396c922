from willdo.agent.prompt import about_context


def test_context_is_cut_only_where_it_does_not_fit():
    entries = ["t" * 3_000, *["tiny"] * 11]

    assert all(entry in about_context(entries, 4_000) for entry in entries)
    cut = about_context(entries, 1_000)
    assert cut.count("tiny") == 11 and 950 < len(cut) < 1_100
