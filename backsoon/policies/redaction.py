"""Take secrets out of text: known token shapes, private keys, passwords in URLs, and exact values.

Every pattern runs in linear time. Only private keys and exact values can hide whitespace, which is what lets a stream
be released word by word.
"""

import re
from collections.abc import Iterable

REDACTED = "[redacted]"
SHORTEST_SECRET = 6  # a shorter value ("1", "true") would blank out ordinary words

_TOKENS = (
    r"xox[a-z](?:\.xox[a-z])?-\d[\w-]{8,}",  # Slack
    r"x(?:app|wfp)-\d[\w-]{8,}",
    r"sk-ant-[\w-]{12,}",  # Anthropic
    r"sk-(?<![\w-]sk-)(?:(?:proj|svcacct|admin)-[\w-]{20,}|[A-Za-z0-9]{32,})",  # OpenAI
    r"A[KS]IA[A-Z0-9]{16}\b",  # AWS
    r"gh[pousr]_[A-Za-z0-9]{20,}",  # GitHub
    r"github_pat_\w{20,}",
    r"glpat-[\w-]{20,}",  # GitLab
    r"AIza[\w-]{35,}",  # Google
    r"ya29\.[\w-]{20,}",
    r"sk_(?:live|test)_[A-Za-z0-9]{16,}",  # Stripe
    r"rk_(?:live|test)_[A-Za-z0-9]{16,}",
    r"whsec_[A-Za-z0-9]{24,}",
    r"npm_[A-Za-z0-9]{36,}",
    r"pypi-AgE[\w-]{40,}",
    r"hf_[A-Za-z0-9]{34,}",
    r"SG\.[\w-]{22}\.[\w-]{43}",  # SendGrid
    r"eyJ(?<![\w-]eyJ)[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{8,}",  # a signed JSON web token
)
_TOKEN = re.compile("|".join(_TOKENS), re.ASCII)

# Secrets known by what comes before them, which is kept as group 1.
_PLACEHOLDER = r"(?![${]|(?i:pass|password|secret|\*+)@)"
_LABELLED = tuple(
    re.compile(pattern)
    for pattern in (
        rf"""(://[^\s:/<>|"]*+:){_PLACEHOLDER}[^\s/?<>|"\[\]]+(?=@)""",
        r"(hooks\.slack(?:-gov)?\.com/[a-z]{1,12}/)[\w/-]{20,}",
        r"([Bb]earer )(?=[\w.~+/-]{0,60}\d)[\w.~+/-]{20,}=*",
        r"""((?:secret_access_key|SECRET_ACCESS_KEY|SecretAccessKey)["' :=]{1,8})[A-Za-z0-9/+]{40,}""",
    )
)

_KEY_BEGINS = "-----BEGIN"
_KEY_ENDS = re.compile(r"-----END [A-Z ]{1,50}-----")
_PRIVATE_KEY = re.compile(
    rf"{_KEY_BEGINS} [A-Z ]{{0,30}}PRIVATE KEY(?: BLOCK)?-----"
    r"(?=(?:(?!-----).){0,300}?[A-Za-z0-9+/]{20})"  # prose that only names the header has no key material
    rf"(?:(?:(?!-----).)*+{_KEY_ENDS.pattern}"
    r"|(?:(?:[\s>]|\\[rn])*+[A-Za-z0-9+/=]{16,})++)",  # a key that was cut short
    re.DOTALL,
)


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    text = _PRIVATE_KEY.sub(REDACTED, text)
    for secret in _longest_first(secrets):
        text = text.replace(secret, REDACTED)
    text = _TOKEN.sub(REDACTED, text)
    for pattern in _LABELLED:
        text = pattern.sub(rf"\1{REDACTED}", text)
    return text


def unfinished_secret(text: str, end: int, secrets: Iterable[str] = ()) -> int:
    """Where a secret of several words starts that `text[:end]` may stop in the middle of; `end` if none does."""
    start = end
    key = text.rfind(_KEY_BEGINS, 0, end)
    if key >= 0 and not _KEY_ENDS.search(text, key + len(_KEY_BEGINS), end):
        start = key
    for secret in _longest_first(secrets):
        for gap in re.finditer(r"\s", secret[:-1]):
            if text.endswith(secret[: gap.end()], 0, end):
                start = min(start, end - gap.end())
    return start


def _longest_first(secrets: Iterable[str]) -> list[str]:
    return sorted((secret for secret in secrets if len(secret) >= SHORTEST_SECRET), key=len, reverse=True)
