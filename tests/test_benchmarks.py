"""The benchmarks that use internals, which a refactoring could break unnoticed."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.skipif(not (ROOT / "benchmarks").is_dir(), reason="needs a clone")
@pytest.mark.parametrize("name", ["restarts", "cluster"])
def test_a_benchmark_runs_and_its_own_checks_pass(name, tmp_path):
    command = [sys.executable, "-m", "benchmarks", name, "--quick", "--out", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    if "Skipped" in done.stdout:
        pytest.skip(done.stdout.splitlines()[-1])
    assert (tmp_path / f"{name}.md").stat().st_size and (tmp_path / f"{name}.png").stat().st_size
