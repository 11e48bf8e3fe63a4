import shutil

from tests.helpers import ROOT, python

SCRIPT = """
import numpy as np
from gpu_ids.kernels.cpu import distinct
assert len(distinct.distinct_rows(np.ones((3, 2), np.float32)).first) == 1
print(distinct.__file__, sum(distinct._hash.stats.cache_hits.values()))
"""


def test_kernels_are_cached_when_the_install_folder_cannot_be_written(tmp_path):
    site = tmp_path / "site"
    shutil.copytree(
        ROOT / "gpu_ids", site / "gpu_ids", ignore=shutil.ignore_patterns("__pycache__")
    )
    # A file in the cache folder's place stops root too, which permissions would not.
    (site / "gpu_ids/kernels/cpu/__pycache__").touch()

    def hits(home):
        done = python(
            "-c", SCRIPT, cwd=site, PYTHONPATH="", XDG_CACHE_HOME=str(home), HOME=str(home)
        )
        assert done.stdout.startswith(str(site)), done.stderr
        return int(done.stdout.split()[-1])

    assert [hits(tmp_path / "home"), hits(tmp_path / "home")] == [0, 1]
    assert hits(site / "gpu_ids/version.py") == 0  # nowhere to write at all: it still runs
