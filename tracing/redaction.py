"""Makes text fit for the disk: no secrets, no inline media, nothing that a database refuses."""

import os
import re
from functools import lru_cache
from typing import Any

from .errors import SteplensError
from .letters import rarest_in

REDACTED = "[REDACTED]"
MOST_CHARACTERS = 8_000_000  # About twice a prompt of a million tokens.
LOSS_MARK = re.compile(r"\[REDACTED\]|\[cut: [\d,]+ more \w+\]|\[\w+(?:/[\w.+-]+)?, [\d,]+ bytes\]")

_LONGEST_REMEMBERED = 4096
_START = r"(?<![A-Za-z0-9])"
_ASSIGNED = r"""\\?["']?[ \t]{0,3}(?:[:=：]|is |是|为)[ \t]{0,3}"""
_QUOTE = r"""\\?["']"""
_RANDOM_LOOKING = r"(?=[\w.~+/=-]{0,64}\d)(?=[\w.~+/=-]{0,64}[a-z])[\w.~+/=-]"
_PASSWORD_CHARACTER = r"[!#-&*+\-./0-9:=?@A-Z^_a-z|~]"
_PASSWORD = r"(?:password|passwd|passphrase|(?<![a-z])pwd(?=[=\"'])|密码|授权码)"

# A pattern runs only on text that holds one of its lower-case triggers, which makes ordinary text cheap.
# Where a pattern has a group, that group is the secret.
_SHAPES: list[tuple[tuple[str, ...], str]] = [
    (("sk-",), _START + r"sk-(?:[\w-]{0,24}?(?=[A-Za-z]{0,40}\d)[A-Za-z0-9]{12}|[\w-]{0,12}[A-Za-z]{20})[\w-]*"),
    (("k_live_", "k_test_"), _START + r"[sr]k_(?:live|test)_\w{16,}"),
    (("ghp_", "gho_", "ghs_", "ghu_", "github_pat_"), _START + r"(?:gh[posu]_|github_pat_)\w{20,}"),
    (("hf_", "gsk_", "npm_", "r8_"), _START + r"(?:hf|gsk|npm|r8)_[A-Za-z0-9]{30,}"),
    (("lsv2_", "tvly-", "glpat-", "xox"), _START + r"(?:lsv2_|tvly-|glpat-|xox[abeprs]-)[\w-]{16,}"),
    (("xai-", "pplx-"), _START + r"(?:xai|pplx)-[A-Za-z0-9]{30,}"),
    (("akia", "asia", "ltai"), _START + r"(?:(?:AKIA|ASIA)[0-9A-Z]{16}|LTAI[0-9A-Za-z]{12,22})\b"),
    (("aiza",), _START + r"AIza[\w-]{30,}"),
    (("eyj",), r"(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}"),
    (("private key",), r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,8}-----(.*?)(?=-----END|\Z)"),
    (("bearer ",), rf"(?i)bearer ({_RANDOM_LOOKING}{{12,}})"),
    (("authorization",), rf"(?i)authorization{_ASSIGNED}(?:{_QUOTE})?(?:basic|bearer|token) ([\w.~+/=-]{{8,}})"),
    (("://",), r"://[^\s/:@]{0,100}:([^\s/?#\"']{1,200})@"),
    (("cookie",), rf"(?i)cookie{_ASSIGNED}(?:{_QUOTE})?([\w.-]{{1,60}}=[^\n\"'\\]{{8,}})"),
    (
        ("key", "token", "secret", "密钥"),
        r"(?i)(?:(?:api|access|secret|private|app)[ _-]?key|[?&]key|token|secret|密钥)"
        rf"{_ASSIGNED}(?:{_QUOTE})?({_RANDOM_LOOKING}{{12,}})",
    ),
    (
        ("passw", "passphrase", "pwd", "密码", "授权码"),
        rf"(?i){_PASSWORD}{_ASSIGNED}{_QUOTE}([^\n\"'\\]{{4,200}}){_QUOTE}",
    ),
    (
        ("passw", "passphrase", "pwd", "密码", "授权码"),
        rf"(?i){_PASSWORD}(?:=|{_ASSIGNED}(?={_PASSWORD_CHARACTER}{{0,64}}[\d@#$%^&*]))"
        rf"({_PASSWORD_CHARACTER}{{6,}}+)(?![(\[])",
    ),
]
_PATTERNS: dict[str, list[re.Pattern[str]]] = {}
for _triggers, _pattern in _SHAPES:
    for _trigger in _triggers:
        _PATTERNS.setdefault(_trigger, []).append(re.compile(_pattern, re.ASCII))
_TRIGGERS = [(rarest_in(word), word) for word in _PATTERNS]

_SECRET_FIELD = re.compile(
    r"(?i)(?:^|[_-])(?:password|passwd|pwd|passphrase|secret|api[_-]?key|(?:secret|private|access)[_-]?key"
    r"|(?:access|refresh|auth|api|session)[_-]?token|authorization|cookie|密码)$"
)
_TOKEN_FIELD = re.compile(r"(?i)(?:^|[_-])token$")
_TOKEN_VALUE = re.compile(rf"(?i){_RANDOM_LOOKING}{{12,}}", re.ASCII)
_SECRET_VARIABLE = re.compile(r"(?i)(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|_PASS|_PWD|CREDENTIALS?|AUTH_CODE)(?:_?\d+)?$")
_PLACEHOLDERS = {"not-needed", "lm-studio", "password", "required", "anything", "placeholder", "your-api-key"}
_DATA_URL = re.compile(r"data:([\w.+-]{1,30}/[\w.+-]{1,60});base64,([A-Za-z0-9+/=]{200,})")

_secret_values: list[str] = []
_own_patterns: dict[str, re.Pattern[str]] = {}


def redact_pattern(pattern: str) -> None:
    """From now on, also redact what matches this regular expression."""
    _own_patterns[pattern] = re.compile(pattern)


def redact_value(secret: str) -> None:
    global _secret_values
    if len(secret) >= 8 and secret not in _secret_values and secret.lower() not in _PLACEHOLDERS:
        _secret_values = sorted([*_secret_values, secret], key=len, reverse=True)


@lru_cache(maxsize=4096)
def _holds_secret(variable: str) -> bool:
    return bool(_SECRET_VARIABLE.search(variable))


def learn_environment() -> None:
    """Programs set their keys at any time, so this is called before each write."""
    for name in filter(_holds_secret, list(os.environ)):
        value = os.environ.get(name, "").strip()
        if not (os.path.isabs(value) and os.path.exists(value)):  # The path of a key file is no secret.
            redact_value(value)
    if pattern := os.environ.get("STEPLENS_REDACT"):
        try:
            redact_pattern(pattern)
        except re.error as error:
            raise SteplensError(f"STEPLENS_REDACT is not a regular expression ({error}): correct it.") from None


def clean(text: str) -> str:
    """The text as it may be stored. Lines are kept, since prompts refer to earlier prompts by line."""
    if len(text) > _LONGEST_REMEMBERED:
        return _clean(text)
    return _remembered(text, len(_secret_values) + len(_own_patterns))


@lru_cache(maxsize=1024)
def _remembered(text: str, secrets_known: int) -> str:
    """Names and prompts come again in every run. Secrets are only ever added, so their number dates the result."""
    return _clean(text)


def _clean(text: str) -> str:
    if ";base64," in text:
        text = _DATA_URL.sub(lambda found: media_note(found[1], len(found[2]) * 3 // 4), text)
    if len(text) > MOST_CHARACTERS:
        kept = _redact(text[: MOST_CHARACTERS + 4096])[:MOST_CHARACTERS]  # A secret may lie across the cut.
        text = kept + cut_note(len(text) - MOST_CHARACTERS, "characters")
    else:
        text = _redact(text)
    return storable(text)


def storable(text: str) -> str:
    if not text.isascii():
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # Mends or replaces half emoji.
    return text.replace("\0", "␀")


def _redact(text: str) -> str:
    for secret in _secret_values:
        if secret in text:
            text = text.replace(secret, _mask(secret))
    for trigger in _triggers_in(text.lower()):
        for pattern in _PATTERNS[trigger]:
            text = pattern.sub(_mask_secret_group, text)
    for pattern in tuple(_own_patterns.values()):
        text = pattern.sub(lambda found: found[0] and _mask(found[0]), text)
    return text


def _triggers_in(lowered: str) -> list[str]:
    """Looking for one character is many times faster than looking for a word, so that comes first."""
    return [word for rarest, word in _TRIGGERS if rarest in lowered and word in lowered]


def _mask(secret: str) -> str:
    return REDACTED + "\n" * secret.count("\n")


def _mask_secret_group(found: re.Match[str]) -> str:
    start, end = found.span(found.lastindex or 0)
    return found.string[found.start() : start] + _mask(found.string[start:end]) + found.string[end : found.end()]


def clean_data(value: Any) -> Any:
    """`clean` for plain JSON data, where a field's name can show that its value is secret."""
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, dict):
        return {clean(key): REDACTED if _is_secret(key, item) else clean_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [clean_data(item) for item in value]
    return value


def _is_secret(field: str, value: Any) -> bool:
    if not value or not isinstance(value, str | int) or value is True:
        return False
    is_secret, may_be = _secrecy_of(field)
    return is_secret or (may_be and bool(_TOKEN_VALUE.fullmatch(str(value))))


@lru_cache(maxsize=4096)
def _secrecy_of(field: str) -> tuple[bool, bool]:
    return bool(_SECRET_FIELD.search(field[-40:])), bool(_TOKEN_FIELD.search(field[-40:]))


def cut_note(count: int, unit: str) -> str:
    return f"[cut: {count:,} more {unit}]"


def media_note(kind: str, size: int) -> str:
    return f"[{kind}, {size:,} bytes]"
