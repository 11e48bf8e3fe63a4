"""Read and write the model file: a zip of JSON and NumPy arrays, which holds no code."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gpu_ids import archive
from gpu_ids.errors import InputError, describe
from gpu_ids.evaluation.sketch import Curve, Sketch
from gpu_ids.kernels.cpu.bayes import BayesFit
from gpu_ids.kernels.cpu.branches import Branches
from gpu_ids.kernels.cpu.tree import Tree
from gpu_ids.lite.format.checks import check_lite
from gpu_ids.lite.format.contents import Feature, LiteContents
from gpu_ids.lite.format.stored_forest import FORESTS, StoredForest
from gpu_ids.pipeline.encoding import Projection
from gpu_ids.typed import convert

FORMAT = "gpu-ids model"
FORMAT_VERSION = 3
_KEYS_SINCE_VERSION_2 = ("projection", "sketch", "node_scores")
_BAYES_FIT = "Fit"
"""The name under which model files store a ``BayesFit``. It is part of the format."""
ONNX_MODELS = """random-forest extra-trees decision-tree xgboost lightgbm logistic mlp kmeans
som""".split()
MODELS_HOLDING_ROWS = ("knn", "svm", "stacking")
"""The models whose files contain training rows."""


def name_of(model: Any) -> str:
    """Return the name by which ``--model`` knows a fitted model, without its options."""
    return str(_as_plain_data(model)[1]["spec"]).partition(":")[0]


def is_onnx(file: Path) -> bool:
    return file.suffix.lower() == ".onnx"


def check_has_onnx(name: str) -> None:
    if name not in ONNX_MODELS:
        raise InputError(
            f"{name} cannot be written as ONNX; {', '.join(ONNX_MODELS)} can. "
            "Export one of those, or give --out a name such as lite.model."
        )


def check_holds_no_rows(name: str) -> None:
    """Refuse a model whose file would contain training flows."""
    if name in MODELS_HOLDING_ROWS:
        raise InputError(
            f"the file of this {name} model would contain training flows, which anyone who has it "
            "can read. Export another model, or allow that with --include-training-rows (in "
            "Python, include_training_rows=True)."
        )


def to_bytes(lite: LiteContents) -> bytes:
    """Return the contents of a model file."""
    return archive.pack(
        {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "about": lite.about,
            "classes": lite.classes,
            "threshold": lite.threshold,
            "scaling": lite.scaling,
            "features": [asdict(feature) for feature in lite.features],
            "model": lite.model,
            **{key: getattr(lite, key) for key in _KEYS_SINCE_VERSION_2},
        },
        _as_plain_data,
    )


def read_model(file: Any, where: str | Path) -> LiteContents:
    """Read and validate a model from a path or an open file; ``where`` names it in errors.

    The model scores on the CPU, whichever device trained it.
    """
    if is_onnx(Path(where)):
        raise InputError(
            f"{where}: ONNX is for ONNX Runtime. For gpu-ids score, export again with a name such "
            "as lite.model."
        )
    try:
        with zipfile.ZipFile(file) as stored:
            header = json.loads(archive.contents(stored))
            if header["format"] != FORMAT:
                raise ValueError("it is of another format")
            if (version := header["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{where}: its format version is {version}, and this release reads up to "
                    f"{FORMAT_VERSION}. Upgrade gpu-ids."
                )
            kinds: dict[str, Any] = {
                "Model": _restore_model,
                "Tree": Tree,
                "Branches": Branches,
                _BAYES_FIT: BayesFit,
                "Projection": Projection,
                "Sketch": Sketch,
                "Curve": Curve,
            }
            contents = archive.unpack(stored, kinds)
        implied = {"folds_case": True} if version < 3 else {}
        features = [
            convert(Feature, fields | implied, "a feature") for fields in contents["features"]
        ]
        parts = {
            key: contents[key] for key in ("model", "scaling", "classes", "threshold", "about")
        }
        parts |= {key: contents[key] for key in _KEYS_SINCE_VERSION_2 if version >= 2}
        return check_lite(LiteContents(**parts, features=features), _check_model)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(
            f"{where}: {error.strerror}. Name a file that gpu-ids export wrote."
        ) from error
    except ImportError as error:
        raise InputError(
            f"{where}: it needs {error.name}. Run pip install {error.name}."
        ) from error
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{where}: it is damaged, or not a gpu-ids model ({describe(error)[:120]}). "
            "Export it again."
        ) from error


def _as_plain_data(value: Any) -> tuple[str, Mapping[str, Any]]:
    """Return the kind and the fields under which the archive stores an object."""
    if isinstance(value, StoredForest):
        return "Model", {"spec": value.spec, "state": value.state}
    if isinstance(value, BayesFit):
        return _BAYES_FIT, archive.by_fields(value)[1]
    if isinstance(value, tuple):
        return archive.by_fields(value)
    from gpu_ids.lite.format.states import state_of

    return "Model", state_of(value)


def _restore_model(spec: str, state: dict[str, Any]) -> Any:
    """Rebuild a fitted model. A forest avoids the slow import of scikit-learn."""
    if spec.partition(":")[0] in FORESTS:
        return StoredForest(spec, state)
    from gpu_ids.lite.format.states import restored_model

    return restored_model(spec, state)


def _check_model(model: Any, width: int) -> None:
    if isinstance(model, StoredForest):
        return model.check(width)
    from gpu_ids.lite.format.states import check_model

    return check_model(model, width)
