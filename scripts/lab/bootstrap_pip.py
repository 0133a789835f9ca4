"""Install pip into this environment, for a Python without ensurepip, such as Debian's."""

import os
import re
import subprocess
import sys
import tempfile
import urllib.parse
import urllib.request

WHEEL = "pip-25.2-py3-none-any.whl"

index = os.environ.get("PIP_INDEX_URL", "https://pypi.org/simple").rstrip("/") + "/pip/"
with urllib.request.urlopen(index, timeout=60) as page:
    link = re.search(rf'href="([^"#]*/{re.escape(WHEEL)})[#"]', page.read().decode())
if link is None:
    sys.exit(f"{index} lists no {WHEEL}; install Python's venv package instead")
with tempfile.TemporaryDirectory() as folder:
    wheel = os.path.join(folder, WHEEL)
    urllib.request.urlretrieve(urllib.parse.urljoin(index, link[1]), wheel)
    subprocess.run(
        [sys.executable, f"{wheel}/pip", "install", "-q", "--no-index", wheel], check=True
    )
