"""Make the corpus's folders once, and again whenever a recipe changes."""

import functools
import hashlib
import tempfile
from pathlib import Path

from lab.home import made_once, say
from lab.rehearsals.models.architectures import SHAPE_TABLES
from lab.rehearsals.models.published import published_checkpoints
from lab.rehearsals.models.real import real_recipes
from lab.rehearsals.models.recipes import recipes
from lab.vllm import CUDA_CURRENT


def _recipe_key() -> str:
    here = Path(__file__).parent
    sources = [*sorted(here.glob("*.py")), here.parents[1] / "sparse_checkpoint.py", *SHAPE_TABLES]
    recipe = b"".join(path.read_bytes() for path in sources) + CUDA_CURRENT.encode()
    return hashlib.sha256(recipe).hexdigest()[:8]


@functools.cache
def gpu_folders() -> Path:
    """Return the parent of the full-size sparse folders."""

    def make(parent: Path) -> None:
        say("making the sparse models that are rehearsed")
        # The scratch folder must be on the same file system, because its files are hard-linked.
        with tempfile.TemporaryDirectory(dir=parent.parent) as scratch:
            for name, recipe in recipes(published_checkpoints(Path(scratch))).items():
                recipe.write(parent / name)

    return made_once(f"rehearsed-{_recipe_key()}", make)


@functools.cache
def real_folders() -> Path:
    """Return the parent of the small real models' folders. They need no CUDA wheel."""

    def make(parent: Path) -> None:
        for name, recipe in real_recipes().items():
            recipe.write(parent / name)

    return made_once(f"rehearsed-real-{_recipe_key()}", make)
