"""Find the files of the bundle, which is the folder that the launcher's own image provides.

The bundle holds the launcher's Python, and the programs and libraries that an engine's image may
lack.
"""

import os
import sys

MARKER = ".llm-entrypoint"
COMMAND = "bin/llm-entrypoint"
LINKS = "links"  # This folder has a link to the launcher under every engine's name.
# This folder has a subfolder for each such link, so that PATH can offer one engine's name alone.
ENGINE_LINKS = "engines"
BUILDS = "lib/llm-entrypoint"  # `copy-to` puts each build's folder here.
TINI = "libexec/tini"
TCMALLOC = "lib/preload/libtcmalloc_minimal.so.4"
CERTIFICATES = "lib/cacert.pem"
# The hub's client looks for certificates in these files, on the distributions that it knows.
SYSTEM_CERTIFICATES = (
    "/etc/ssl/cert.pem",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/pki/tls/cert.pem",
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/ssl/ca-bundle.pem",
)


def folder() -> str | None:
    """Return the bundle's folder, or None if the launcher was installed with pip."""
    return sys.prefix if os.path.exists(os.path.join(sys.prefix, MARKER)) else None


def home() -> str:
    """Return the installation folder as the user knows it.

    After `copy-to`, that is the destination, and not the build's own folder below it.
    """
    builds = os.path.dirname(sys.prefix)
    is_copy = folder() and builds.endswith(f"/{BUILDS}")
    return builds.removesuffix(BUILDS) if is_copy else sys.prefix


def find(name: str) -> str | None:
    """Return the path of a file in the bundle, or None if there is no such file or no bundle."""
    path = os.path.join(sys.prefix, name)
    return path if folder() and os.path.exists(path) else None


def lend_certificates() -> None:
    """Point SSL_CERT_FILE at the bundle's certificates, unless the image or the user has some.

    An image may have none if its engine brings its own. Call this only in a probe's child process,
    so that the engine's environment does not change.
    """
    is_chosen = any(map(os.environ.get, ("SSL_CERT_FILE", "SSL_CERT_DIR")))
    if is_chosen or any(map(os.path.isfile, SYSTEM_CERTIFICATES)):
        return
    if bundled := find(CERTIFICATES):
        os.environ["SSL_CERT_FILE"] = bundled
