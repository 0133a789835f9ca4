"""List the forms in which a made-up secret can reach the launcher, and call any command."""

import contextlib
import io
import json
import shlex
from typing import NamedTuple
from unittest import mock

from entrypoint import cli

HALVES = ("Zq81x", "Wv73k")
SECRET = "".join(HALVES)
LONG = SECRET * 2  # Without a prefix, this is still too short to be taken for a key.
FORMATS = ("text", "json", "github", "sarif")

LOGINS = [
    f"https://{SECRET}@host/m.gguf",
    f"https://{SECRET}:x-oauth-basic@example.com/m",
    f"https://{SECRET}:@example.com/m",
    f"redis://:{SECRET}@cache:6379",
    *(
        f"https://user:{HALVES[0]}{sign}{HALVES[1]}@{host}/m.gguf"
        for sign, host in zip(
            ("@", "/", "#", "?", ":", "'", "@x/", "/@"),
            ("host", "example.com", "127.0.0.1:8080", "[::1]") * 2,
            strict=True,
        )
    ),
    f"https://user:1234/{SECRET}@example.com/m",
    f"https://me@example.com:{SECRET}@example.com/m",
    f"https://example.com/?next=https://user:{SECRET}@other/",
    f"user:{SECRET}@host",
    f"user:{HALVES[0]}@{HALVES[1]}@proxy.example.com:3128",
    f"proxy=user:{SECRET}@10.0.0.1/path",
    json.dumps({"endpoint": f"user:{SECRET}@db:5432"}),
    *(f"curl {flag}user:{SECRET} http://host" for flag in ("-u ", "--user ", "--user=", "-sSu ")),
    f"curl -u 'user:{HALVES[0]} {HALVES[1]}' http://host",
    f"redis-cli -a {SECRET} ping",
    f"docker login -u me -p {SECRET} example.com",
]
NAMED = [
    *(
        f"https://host/m?a=1&{name}={SECRET}&b=2"
        for name in (
            *("password", "access_token", "X-Amz-Signature", "sig", "client_secret", "key"),
            *("jwt", "pwd", "sessionid", "code", "t"),
        )
    ),
    *(
        json.dumps({"outer": {name: SECRET}})
        for name in (
            *("token", "secret_key", "apiKey", "X-Api-Key", "aws_secret_access_key", "pwd"),
            *("db_pw", "jwt", "masterkey", "creds", "HF_TOKEN_2", "github_pat"),
        )
    ),
    json.dumps({"headers": {"Authorization": f"Bearer {SECRET}"}}),
    json.dumps({"password": f'{HALVES[0]}" {HALVES[1]}'}),
    json.dumps({"api_keys": HALVES}),
    json.dumps({"inner": json.dumps({"token": SECRET})}),
    str({"token": SECRET}),
    json.dumps([{"name": "HF_TOKEN", "value": SECRET}]),
    json.dumps({"value": SECRET, "name": "DB_PASSWORD"}),
    json.dumps(json.dumps({"Name": "API_KEY", "Value": SECRET})),
    f"{{name: HF_TOKEN, value: {SECRET}}}",
    f"EnvVar(name='HF_TOKEN', value='{SECRET}')",
    json.dumps([["X-Api-Key", SECRET]]),
    f"Authorization: Basic {SECRET}",
    f"X-Api-Key: {SECRET}",
    f"Cookie: a={HALVES[0]}; b={HALVES[1]}",
    f"Server=db;Uid=me;Pwd={SECRET};",
    f'api_key = "{SECRET}"',
    f"<password>{SECRET}</password>",
    f"HF_TOKEN={SECRET} vllm serve",
    f"machine example.com login me password {HALVES[0]}",
    f"aws configure set aws_secret_access_key {HALVES[0]}/{HALVES[1]}",
    json.dumps({"credentials": {"id": "me", "value": SECRET}}),
    json.dumps({"pin": SECRET}),
    str({b"authorization": f"Basic {SECRET}".encode()}),
    f"{{&quot;token&quot;:&quot;{SECRET}&quot;}}",
    f"- name: HF_TOKEN\n  value: {SECRET}",
    f"password: |\n  {SECRET}",
    f"the API key provided: {SECRET}",
]
QUOTED_COMMANDS = [
    f'sh -c "vllm serve m --api-key {SECRET}"',
    f"'vllm serve m --api-key={SECRET}'",
    f"Command {['vllm', 'serve', '--api-key', *HALVES]} failed",
    json.dumps(f'vllm serve --hf-token "{SECRET}"'),
    shlex.quote(f"vllm serve --api-key '{HALVES[0]} {HALVES[1]}'"),
    f"`vllm serve --api-key {HALVES[0]} {HALVES[1]} --port 1`",
]
# These are masked for their format alone, with no name beside them.
TOKEN_FORMATS = [
    *(
        prefix + LONG
        for prefix in (
            *("hf_", "sk-", "sk-proj-", "sk-ant-api03-", "sk_live_", "nvapi-", "gsk_", "xai-"),
            *("ghp_", "ghs_", "github_pat_", "glpat-", "xoxb-", "AIza", "ya29.", "dckr_pat_"),
            *("npm_", "pypi-", "hvs.", "sha256~", "Bearer "),
        )
    ),
    f"any_issuer_{LONG}{LONG}",
    "AK" + "IA" + LONG.upper()[:16],
    ".".join(["ey" + "J" + LONG, "ey" + "J" + LONG, LONG]),
    *(
        gap.join([f"-----BEGIN {kind}-----", LONG, LONG, f"-----END {kind}-----"])
        for gap, kind in (("\\n", "PRIVATE KEY"), (" ", "RSA PRIVATE KEY"), ("\n", "PGP MESSAGE"))
    ),
    "https://hooks.slack.com/" + f"services/T0/B0/{SECRET}",
]
TEXTS = [*LOGINS, *NAMED, *QUOTED_COMMANDS, *TOKEN_FORMATS]
ARGUMENTS = [
    ["--api-key", *HALVES],
    ["--api-key", f"${SECRET.upper()}"],
    ["--api-key", f"a${{{SECRET}}}b"],
    [f"--api-key={HALVES[0]} {HALVES[1]}"],
    [f"--api-key {SECRET}"],
    ["--api-kye", SECRET],
    [f"--hf-tokn={SECRET}"],
    [f"--loader-config.auth.token={SECRET}"],
    ["--loader-config.secret_key", SECRET],
    ["--loader-config.headers.Authorization", f"Bearer {SECRET}"],
    [f"--port 1 --loader-config.token {SECRET}"],
    ["--loader-config", f"{{token:{SECRET}}}"],
]


def shows_secret(text):
    return any(half.lower() in text.lower() for half in HALVES)


class Called(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err


def call(*args, env=None):
    """Run a command in this process, which is far faster than starting a process for each form."""
    with (
        mock.patch("entrypoint.launch.original_environment", return_value=dict(env or {})),
        mock.patch("entrypoint.launch.launch", side_effect=AssertionError("it would exec")),
        contextlib.redirect_stdout(io.StringIO()) as out,
        contextlib.redirect_stderr(io.StringIO()) as err,
    ):
        status = cli.main(["llm-entrypoint", *map(str, args)])
    return Called(status, out.getvalue(), err.getvalue())
