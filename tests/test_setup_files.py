"""The conda and Docker files cannot be built in CI; these checks keep them in step."""

import re
import tomllib

import pytest
import yaml

from tests.helpers import ROOT


@pytest.mark.parametrize("file", ["environment.yml", "environment-rapids.yml"])
def test_a_conda_environment_has_every_dependency_at_the_same_floor(file):
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    listed = yaml.safe_load((ROOT / file).read_text().replace("matplotlib-base", "matplotlib"))[
        "dependencies"
    ]
    assert [need for need in needed if need not in listed] == []


def test_each_image_copies_files_that_exist_and_are_not_ignored():
    services = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]
    allowed = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert services.keys() == {"cpu", "gpu"}
    for service in services.values():
        recipe = (ROOT / service["build"]["dockerfile"]).read_text()
        copied = " ".join(re.findall(r"^COPY (.*) \S+$", recipe, re.MULTILINE)).split()
        assert sorted(copied) == sorted(allowed) and all((ROOT / name).exists() for name in copied)
