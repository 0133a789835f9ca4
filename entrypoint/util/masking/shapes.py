"""Find the tokens that their issuers mark with a prefix, other random keys, and PEM blocks."""

from collections.abc import Iterator

from entrypoint.util.masking.patterns import Span, compiled, looks_random

# A token starts a word, or follows an escape such as \n or %3D.
_STARTS = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
# What follows one of these prefixes is a token only if it looks random, because a model or a
# setting may start in the same way.
_PREFIXES = (
    *("hf_", "api_org_"),  # Hugging Face
    *("sk-", "sk_", "rk_live_", "rk_test_", "whsec_"),  # OpenAI, Anthropic, Stripe and their likes
    *("nvapi-", "gsk_", "xai-", "pplx-", "r8_", "csk-", "tvly-", "lsv2_", "wandb_v1_", "rpa_"),
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
    *("glpat-", "glrt-", "gldt-", "glsa_", "glc_"),  # GitLab and Grafana
    *("xoxb-", "xoxp-", "xoxa-", "xoxs-", "xoxr-", "xapp-"),  # Slack
    *("AIza", "GOCSPX-", "dckr_pat_", "npm_", "pypi-", "dop_v1_", "shpat_", "tskey-"),
    *("hvs.", "hvb.", "sha256~", "AGE-SECRET-KEY-"),  # Vault, OpenShift and age
)
_AFTER_PREFIX = r"[\w-]{10,}"
# Each pattern is tried only on a text that holds its sign, and its group is the secret.
_SHAPES = (
    ("eyJ", _STARTS + r"(eyJ[\w-]{10,}(?:\.\.?[\w-]+)*)"),  # a JWT, or other JSON in base64
    ("AKIA", _STARTS + r"(AKIA[A-Z0-9]{16,})"),  # AWS
    ("ASIA", _STARTS + r"(ASIA[A-Z0-9]{16,})"),
    ("ya29.", _STARTS + r"(ya29\.[\w.-]{16,})"),  # Google
    ("SG.", _STARTS + r"(SG\.[\w-]{16,}\.[\w-]{16,})"),  # SendGrid
    ("dapi", _STARTS + r"(dapi[0-9a-f]{32,})"),  # Databricks
    ("hooks.slack.com/", r"hooks\.slack\.com/\w+/([\w/-]+)"),
    ("/api/webhooks/", r"/api/webhooks/([\w/-]+)"),  # Discord
    ("earer ", r"\b[Bb]earer +(?![a-z]{1,14}\b)([\w.~+/=-]{8,})"),
    # A block that was cut short runs to the end of the text.
    ("-----BEGIN ", r"(?s)(-----BEGIN .*?(?:-----END [A-Z0-9 ]{1,40}-----|\Z))"),
    ("MII", _STARTS + r"(MII[A-Za-z0-9+/]{40,}=*)"),  # the first line of a block's body
    ("LS0tLS1CRUdJT", r"(LS0tLS1CRUdJT[A-Za-z0-9+/]*=*)"),  # a block in base64, as in a Secret
)
# Any issuer's token has a long run that mixes both cases with digits. A hash has one case, and the
# name of a class has fewer numbers.
_LONG_RUN, _FEWEST_NUMBERS = r"[A-Za-z0-9]{32,}", 3


def spans(text: str) -> Iterator[Span]:
    for word in compiled(r"[\w+-]{32,}").finditer(text):
        if any(map(_is_mixed, compiled(_LONG_RUN).findall(word[0]))):
            yield word.span()
    for prefix in _PREFIXES:
        if prefix in text:
            pattern = _STARTS + prefix.replace(".", r"\.") + f"({_AFTER_PREFIX})"
            found = compiled(pattern).finditer(text)
            yield from (token.span() for token in found if looks_random(token[1]))
    for sign, pattern in _SHAPES:
        if sign in text:
            yield from (token.span(1) for token in compiled(pattern).finditer(text))


def _is_mixed(run: str) -> bool:
    has_both_cases = run not in (run.lower(), run.upper())
    return has_both_cases and len(compiled(r"\d+").findall(run)) >= _FEWEST_NUMBERS
