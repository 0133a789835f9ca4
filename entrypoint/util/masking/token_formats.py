"""Find secrets by their format: tokens with an issuer's prefix, random keys and PEM blocks."""

from collections.abc import Iterator

from entrypoint.util.masking.matching import Span, compiled, looks_random

# A token starts a word, or follows an escape such as \n or %3D.
_STARTS = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
# What follows one of these prefixes is a token only if it looks random, because a model or a
# setting may start in the same way.
_PREFIXES = (
    *("hf_", "api_org_"),  # Hugging Face uses these.
    # OpenAI, Anthropic, Stripe and others use the prefixes on the next line.
    *("sk-", "sk_", "rk_live_", "rk_test_", "whsec_"),
    *("nvapi-", "gsk_", "xai-", "pplx-", "r8_", "csk-", "tvly-", "lsv2_", "wandb_v1_", "rpa_"),
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
    *("glpat-", "glrt-", "gldt-", "glsa_", "glc_"),  # GitLab and Grafana use these.
    *("xoxb-", "xoxp-", "xoxa-", "xoxs-", "xoxr-", "xapp-"),  # Slack uses these.
    *("AIza", "GOCSPX-", "dckr_pat_", "npm_", "pypi-", "dop_v1_", "shpat_", "tskey-"),
    *("hvs.", "hvb.", "sha256~", "AGE-SECRET-KEY-"),  # Vault, OpenShift and age use these.
)
_AFTER_PREFIX = r"[\w-]{10,}"
# Each pattern is tried only on a text that contains its marker. Its first group is the secret.
_SHAPES = (
    # This is a JWT, or other JSON in base64.
    ("eyJ", _STARTS + r"(eyJ[\w-]{10,}(?:\.\.?[\w-]+)*)"),
    ("AKIA", _STARTS + r"(AKIA[A-Z0-9]{16,})"),  # This and the next are AWS key ids.
    ("ASIA", _STARTS + r"(ASIA[A-Z0-9]{16,})"),
    ("ya29.", _STARTS + r"(ya29\.[\w.-]{16,})"),  # This is a Google token.
    ("SG.", _STARTS + r"(SG\.[\w-]{16,}\.[\w-]{16,})"),  # This is a SendGrid key.
    ("dapi", _STARTS + r"(dapi[0-9a-f]{32,})"),  # This is a Databricks token.
    ("hooks.slack.com/", r"hooks\.slack\.com/\w+/([\w/-]+)"),
    ("/api/webhooks/", r"/api/webhooks/([\w/-]+)"),  # This is a Discord webhook.
    ("earer ", r"\b[Bb]earer +(?![a-z]{1,14}\b)([\w.~+/=-]{8,})"),
    # A PEM block that was cut short runs to the end of the text.
    ("-----BEGIN ", r"(?s)(-----BEGIN .*?(?:-----END [A-Z0-9 ]{1,40}-----|\Z))"),
    # This is the first line of a PEM block's body.
    ("MII", _STARTS + r"(MII[A-Za-z0-9+/]{40,}=*)"),
    # This is a PEM block in base64, as a Kubernetes Secret holds it.
    ("LS0tLS1CRUdJT", r"(LS0tLS1CRUdJT[A-Za-z0-9+/]*=*)"),
)
# Any issuer's token has a long run that mixes both cases with digits. A hash has one case, and the
# name of a class has fewer numbers.
_LONG_RUN, _FEWEST_NUMBERS = r"[A-Za-z0-9]{32,}", 3


def spans(text: str) -> Iterator[Span]:
    """Yield the start and the end of each part of the text that has the format of a secret."""
    for word in compiled(r"[\w+-]{32,}").finditer(text):
        if any(map(_is_mixed, compiled(_LONG_RUN).findall(word[0]))):
            yield word.span()
    for prefix in _PREFIXES:
        if prefix in text:
            pattern = _STARTS + prefix.replace(".", r"\.") + f"({_AFTER_PREFIX})"
            found = compiled(pattern).finditer(text)
            yield from (token.span() for token in found if looks_random(token[1]))
    for marker, pattern in _SHAPES:
        if marker in text:
            yield from (token.span(1) for token in compiled(pattern).finditer(text))


def _is_mixed(run: str) -> bool:
    """Return whether the run has both upper and lower case, and several groups of digits."""
    has_both_cases = run not in (run.lower(), run.upper())
    return has_both_cases and len(compiled(r"\d+").findall(run)) >= _FEWEST_NUMBERS
