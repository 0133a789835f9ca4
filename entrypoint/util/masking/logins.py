"""Find `user:password` in a URL, before a host without a scheme, and in a program's arguments.

The whole login is masked, because either half may be the token.
"""

from collections.abc import Iterator

from entrypoint.util.masking.matching import Span, compiled

_URL = r"""://((?:(?!://)[^\s"])+)"""
_HOST_AND_PORT = r"(?:\[[\w:.%]*\]|[^:]*)(?P<port>:\d{1,5})?"
_AT_HOST = (
    r"(?i)@(?:localhost|\[[\w:.%]*\]|[\d.]{7,15}|[\w.-]+\.[a-z]{2,24}|[\w-]+(?=:\d))"
    r"(?::\d{1,5})?(?![^/?#'`,)])"
)
# In these schemes, the text before `@` is a repository, a container or a user's name.
_NAMING_SCHEMES = ("hf", "ssh", "abfs", "abfss", "wasb", "wasbs")

_USER = r"(?:^(?://)?|[=,(\['`])(?P<user>[\w.%+~@\\-]{1,128}):"
# These labels come before an e-mail address, so they are not the user of a login.
_LABELS = ("mailto", "mail", "email", "e-mail", "contact", "author", "from", "to", "cc")
# What follows the `@` in an image's name is a digest, and not a host.
_HOST = r"(?!sha\d+:)[\w\[]"
# Oracle's clients write `user/password@host:port`. Only the port tells this from a model's
# `org/name@revision`, so the port is required.
_WITH_SLASH = (
    r"""(?<![^\s=,(\['"`])([\w$#]{1,128}/[^\s/"]{1,128})"""
    r"@(?://)?(?!sha\d+:)[\w.-]{1,253}:\d{2,5}(?!\w)"
)

# curl takes a login after -u, and some programs take a password after -p or -a.
_IN_ARGUMENTS = (
    r"""(?<![\w-])(?:-[a-zA-Z]{0,6}u|--(?:proxy-)?user)(?:['"], |[ =])? ?"""
    r"""(?:\\?(['"])([^\s'":]{0,128}:[^'"\n]+)|(?!\d+:\d)([^\s'":]{0,128}:[^\s'"]+))""",
    r"""\b(?:sshpass|login|mysql|redis-cli)(?: [^\s;&|]{1,99}){0,8}? -(?:p ?|a )"""
    r"""(?:(['"])([^'"\n]+)|([^\s'"]+))""",
)


def spans(text: str) -> Iterator[Span]:
    """Yield the start and the end of each login in the text."""
    if "@" in text and ":" in text:
        yield from _in_urls(text)
        yield from _without_scheme(text)
        yield from (login.span(1) for login in compiled(_WITH_SLASH).finditer(text))
    may_have_user = ":" in text and "-" in text and ("-u" in text or "u " in text)
    may_have_password = " -p" in text or " -a " in text
    for is_possible, pattern in zip((may_have_user, may_have_password), _IN_ARGUMENTS, strict=True):
        for found in compiled(pattern).finditer(text) if is_possible else ():
            yield found.span(2 if found[1] else 3)


def _in_urls(text: str) -> Iterator[Span]:
    for url in compiled(_URL).finditer(text):
        names_only = text.endswith(_NAMING_SCHEMES, 0, url.start())
        if length := _login_length(url[1], names_only):
            yield url.start(1), url.start(1) + length


def _login_length(address: str, names_only: bool) -> int:
    """Return the length of the login at the start of a URL's `address`, or 0 if there is none.

    People leave `@` and `/` unescaped in passwords, and a path may end in `@revision`. With
    `names_only`, a name that has no password is not a login.
    """
    authority: str = compiled(r"[/?#]").split(address, maxsplit=1)[0]
    if "@" not in address or (names_only and ":" not in authority):
        return 0
    at_host = compiled(_AT_HOST).search(address)
    if "@" in authority and ":" not in authority.rpartition("@")[0]:
        return authority.rindex("@")
    if "@" not in authority and (host := compiled(_HOST_AND_PORT).fullmatch(authority)):
        # The login in user:1234/abc@example.com begins like a host with a port.
        is_login = host["port"] and "." not in authority
        return at_host.start() if at_host and is_login else 0
    return at_host.start() if at_host else address.rindex("@")


def _without_scheme(text: str) -> Iterator[Span]:
    """Yield the span of each login in `user:password@host`, where no scheme comes first."""
    for word in compiled(r'[^\s"]+').finditer(text):
        login, _, host = word[0].partition("://")[0].rpartition("@")
        user = compiled(_USER).search(login) if compiled(_HOST).match(host) else None
        if user is None or user["user"].lower() in _LABELS:
            continue
        # mirror:8080/org/name@revision has a port and a path where a password would stand.
        has_path = compiled(r"\d{1,5}/").match(login, user.end())
        if not has_path or compiled(_AT_HOST).match(f"@{host}"):
            yield word.start() + user.start("user"), word.start() + len(login)
