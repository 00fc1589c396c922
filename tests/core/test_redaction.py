from willdo.core.redaction import keep_secret, redact


def test_a_secret_that_holds_another_is_hidden_whole():
    secrets = [f"made-up-for-this-test{'x' * length}" for length in range(12)]
    for secret in secrets:
        keep_secret(secret)
    assert set(redact(secrets)) == {"[secret]"}
