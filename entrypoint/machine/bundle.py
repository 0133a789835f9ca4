"""The folder that the launcher's own image holds: its Python, and what it lends to an engine."""

import os
import sys

MARKER = ".llm-entrypoint"
COMMAND = "bin/llm-entrypoint"
LINKS = "links"  # This folder links every engine's name to the launcher.
ENGINE_LINKS = "engines"  # This one has a folder for each name, so that PATH can offer one alone.
BUILDS = "lib/llm-entrypoint"  # `copy-to` puts each build's folder here.
TINI = "libexec/tini"
TCMALLOC = "lib/preload/libtcmalloc_minimal.so.4"
CERTIFICATES = "lib/cacert.pem"
# Where the hub's client looks, on every distribution that it knows.
SYSTEM_CERTIFICATES = (
    "/etc/ssl/cert.pem",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/pki/tls/cert.pem",
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/ssl/ca-bundle.pem",
)


def folder() -> str | None:
    """None where the launcher was installed with pip."""
    return sys.prefix if os.path.exists(os.path.join(sys.prefix, MARKER)) else None


def home() -> str:
    """Return the folder that the user knows, which for a copy lies above its builds."""
    builds = os.path.dirname(sys.prefix)
    is_copy = folder() and builds.endswith(f"/{BUILDS}")
    return builds.removesuffix(BUILDS) if is_copy else sys.prefix


def find(name: str) -> str | None:
    path = os.path.join(sys.prefix, name)
    return path if folder() and os.path.exists(path) else None


def lend_certificates() -> None:
    """In a probe's child. An image may have none, where its engine brings its own."""
    is_chosen = any(map(os.environ.get, ("SSL_CERT_FILE", "SSL_CERT_DIR")))
    if is_chosen or any(map(os.path.isfile, SYSTEM_CERTIFICATES)):
        return
    if ours := find(CERTIFICATES):
        os.environ["SSL_CERT_FILE"] = ours
