"""The conda and Docker files cannot be built in CI; these checks keep them in step."""

import re
import tomllib
from itertools import chain

import pytest
import yaml
from packaging.requirements import Requirement

from tests.helpers import ROOT


@pytest.mark.parametrize("file", ["environment.yml", "environment-rapids.yml"])
def test_a_conda_environment_has_every_dependency_at_the_same_floor(file):
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    listed = yaml.safe_load((ROOT / file).read_text().replace("matplotlib-base", "matplotlib"))[
        "dependencies"
    ]
    # pip brings XGBoost, since it would install xgboost-cpu over conda's copy of the same module.
    assert "xgboost" not in str(listed)
    assert [need for need in needed if need not in listed and "xgboost" not in need] == []


@pytest.mark.parametrize(
    "platform", ["linux x86_64", "linux aarch64", "win32 AMD64", "darwin arm64"]
)
def test_no_install_gets_two_packages_that_own_xgboost(platform):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = [*project["dependencies"], *chain(*project["optional-dependencies"].values())]
    machine = dict(zip(("sys_platform", "platform_machine"), platform.split(), strict=True))
    builds = [Requirement(line) for line in lines if line.startswith("xgboost")]
    assert sum(build.marker.evaluate(machine) for build in builds) == 1


def test_each_image_copies_files_that_exist_and_are_not_ignored():
    services = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]
    allowed = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert services.keys() == {"cpu", "gpu"}
    for service in services.values():
        recipe = (ROOT / service["build"]["dockerfile"]).read_text()
        copied = " ".join(re.findall(r"^COPY (.*) \S+$", recipe, re.MULTILINE)).split()
        assert sorted(copied) == sorted(allowed) and all((ROOT / name).exists() for name in copied)
