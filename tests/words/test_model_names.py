import pytest

from paceline.words.model_names import model_family, model_key


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("claude-opus-4-5-20251101", "claude-opus-4-5"),
        ("claude-sonnet-4-20250514", "claude-sonnet-4"),
        ("us.anthropic.claude-3-5-sonnet-20241022-v2:0", "claude-3-5-sonnet"),
        ("claude-opus-4-1@20250805", "claude-opus-4-1"),
        ("anthropic/claude-4.5-sonnet", "claude-sonnet-4-5"),
        ("Claude Opus 4.6", "claude-opus-4-6"),
        ("claude-opus-4-6[1m]", "claude-opus-4-6"),
        ("openai/GPT-5.2-Codex", "gpt-5.2-codex"),
        ("gpt-5-2025-08-07", "gpt-5"),
        ("gpt-4o-mini-2024-07-18", "gpt-4o-mini"),
        ("models/gemini-2.5-flash-lite", "gemini-2.5-flash-lite"),
        ("gemini-3-pro-preview", "gemini-3-pro"),
        ("o3-mini", "o3-mini"),
        ("ft:gpt-4.1-mini:acme:secret-project:abc", "gpt-4.1-mini"),
        ("gpt-5-acme-internal", "gpt-5"),
        ("acme-o1-secret", "other"),
        ("arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/x", "other"),
    ],
)
def test_only_the_public_family_is_kept(name, family):
    assert model_family(name) == family


def test_private_models_stay_apart_locally():
    assert [model_key(name) for name in ("Acme-1", "acme-2", "x/gpt-5.5")] == ["acme-1", "acme-2", "gpt-5.5"]
