import pytest

from olympus.adapters.diagnosis import diagnose


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ('401: {"message":"bad key"}', "auth"),
        ("No API key found for anthropic.", "auth"),
        ("API call failed after 3 retries: HTTP 429: slow down", "rate_limit"),
        ('429: {"code":"insufficient_quota"}', "quota"),
        ("HTTP 400: Your credit balance is too low", "quota"),
        ("HTTP 404: no such model", "unknown_model"),
        ('400: {"code":"context_length_exceeded"}', "context_overflow"),
        ("Provider finish_reason: content_filter", "refusal"),
        ("HTTP 500: the authentication service is down", "transport"),
        ("connect ECONNREFUSED 127.0.0.1:401", "transport"),
        ("Connection refused", "transport"),
    ],
)
def test_an_error_is_named_by_its_text(text, kind):
    error = diagnose(text)
    assert (error.kind, str(error)) == (kind, text)
