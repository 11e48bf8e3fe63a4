"""Write a lite model as an ONNX graph that repeats each step of scoring, from column to verdict."""

import json
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from gpu_ids.data.cells import MISSING
from gpu_ids.data.columns.synonyms import PROTOCOLS, is_protocol
from gpu_ids.errors import InputError
from gpu_ids.lite.format.contents import Feature, LiteContents
from gpu_ids.lite.format.file import check_has_onnx, name_of
from gpu_ids.lite.format.onnx_graph import ML, OPSETS, Graph
from gpu_ids.lite.format.trees import trees_of
from gpu_ids.models.clustering import Clustering
from gpu_ids.models.lightgbm import LightGBM
from gpu_ids.models.logistic import Logistic
from gpu_ids.models.mlp import MLP
from gpu_ids.models.xgboost import XGBoost
from gpu_ids.pipeline.encoding import HOT
from gpu_ids.version import __version__


def to_onnx(lite: LiteContents) -> bytes:
    """Return the bytes of an ONNX file, or raise ``InputError`` if the model has no such form."""
    check_has_onnx(name_of(lite.model))
    names = [feature.name for feature in lite.features]
    outputs = {"score": TensorProto.DOUBLE, "verdict": TensorProto.STRING}
    if len(lite.classes) > 2:
        outputs["class"] = TensorProto.STRING
    if clashes := outputs.keys() & names:
        raise InputError(
            f"a feature is called '{min(clashes)}', as an ONNX output is. Rename that column."
        )
    graph = Graph(names)
    _add_outputs(graph, lite, _probabilities(graph, lite, _encoded(graph, lite)))
    inputs = {f.name: TensorProto.STRING if f.levels else TensorProto.DOUBLE for f in lite.features}
    model = helper.make_model(
        helper.make_graph(
            graph.nodes,
            "gpu-ids lite model",
            _declared(inputs),
            _declared(outputs),
            graph.constants,
        ),
        opset_imports=[helper.make_opsetid(*each) for each in OPSETS.items()],
        ir_version=10,
        producer_name="gpu-ids",
        producer_version=__version__,
    )
    metadata = {"features": names, "classes": lite.classes, "threshold": lite.threshold}
    helper.set_model_props(model, {k: json.dumps(v) for k, v in (metadata | lite.about).items()})
    return model.SerializeToString()


def _declared(types: dict[str, Any]) -> list[Any]:
    """Declare inputs or outputs of shape [N], given each one's element type."""
    return [helper.make_tensor_value_info(name, kind, ["N"]) for name, kind in types.items()]


def _encoded(graph: Graph, lite: LiteContents) -> str:
    """Add filling, scaling and encoding.

    The result is float64, rounded wherever ours is float32.
    """
    add = graph.add
    encoding = lite.detector.encoding
    columns = {}  # each block of encoded columns, with their positions in the model's input
    numeric = encoding.numeric
    fill, low, span = encoding.ranges
    if len(numeric):
        X = add("Concat", *(graph.column(lite.features[j].name) for j in numeric), axis=1)
        X = add("Where", add("Less", add("Abs", X), np.inf), X, fill)  # NaN is not less either
        if encoding.scaling == "log":
            X = add("Mul", add("Sign", X), add("Log", add("Add", add("Abs", X), 1.0)))
        X = add("Clip", add("Div", add("Sub", X, low), span), -encoding.limit, encoding.limit)
        columns[X] = encoding.places[numeric]
    for feature, start in zip(lite.features, encoding.places, strict=False):
        if feature.levels:
            count = len(feature.levels)
            spellings = _spellings(feature)
            keys: dict[str, Any] = {
                "keys_strings": list(spellings),
                "values_int64s": list(spellings.values()),
            }
            codes = graph.column(
                add("LabelEncoder", feature.name, domain=ML, default_int64=-1, **keys)
            )
            if encoding.one_hot:
                hot = add("Where", add("Equal", codes, np.arange(count)), HOT, 0.0)
                columns[hot] = start + np.arange(count)
            else:
                columns[graph.cast(codes, np.float64)] = np.array([start])
    X = add("Concat", *columns, axis=1)
    X = add("Gather", X, np.argsort(np.concatenate(list(columns.values()))), axis=1)
    X = graph.cast(graph.cast(X, np.float32), np.float64)
    if lite.projection:
        X = add("MatMul", add("Sub", X, lite.projection.mean), lite.projection.components.T)
        X = graph.cast(graph.cast(X, np.float32), np.float64)
    return X


def _spellings(feature: Feature) -> dict[str, int]:
    """Map the usual spellings of each level to its code, since ONNX compares text exactly."""
    levels = feature.levels or []
    known = [*levels, *(f"{level}.0" for level in levels), "true", "false"]
    if is_protocol(feature.name):
        known += [*PROTOCOLS, *map(str, PROTOCOLS.values())]
    cases = (str, str.lower, str.upper, str.title)
    meanings = {case(text): text for text in known for case in cases}
    meanings |= {case(text): "" for text in (*MISSING, "NaN") for case in cases}
    codes = feature.codes(list(meanings.values())).astype(int).tolist()
    return {text: code for text, code in zip(meanings, codes, strict=True) if code < len(levels)}


def _probabilities(graph: Graph, lite: LiteContents, X: str) -> str:
    """Add the model. The result is [N, classes], or just the benign column if that is enough."""
    add = graph.add
    model = lite.model
    to_classes = np.eye(len(model.present_))[model.present_]
    if isinstance(model, Clustering):
        centres = model.cluster_centers_.astype(np.float64)
        # |c|²/2 − x·c orders the centres as the distance |x − c| does.
        distances = add("Sub", (centres**2).sum(axis=1) / 2, add("MatMul", X, centres.T))
        nearest = add("ArgMin", distances, axis=1, keepdims=0)
        if model.boundary_ is None:
            return add("Gather", model.cluster_shares_ @ to_classes, nearest)
        offsets = add("Sub", X, add("Gather", centres, nearest))
        distance = add("Sqrt", add("ReduceSum", add("Mul", offsets, offsets), np.array([1])))
        return add("Div", model.boundary_, add("Add", distance, model.boundary_))
    if isinstance(model, Logistic):
        margins = add("Add", add("MatMul", X, model.coef_.T), model.intercept_)
    elif isinstance(model, MLP):
        margins = X
        for layer, weights in enumerate(model.coefs_):
            given = add("Max", margins, 0.0) if layer else margins
            product = add("MatMul", given, weights.astype(np.float64))
            margins = add("Add", product, model.intercepts_[layer].astype(np.float64))
    elif isinstance(model, XGBoost):
        margins = add("Add", graph.sum_of_trees(X, trees_of(model)), model.base_margins())
    elif isinstance(model, LightGBM):
        margins = graph.sum_of_trees(X, trees_of(model))
    else:
        wanted = to_classes if len(lite.classes) > 2 else to_classes[:, :1]
        trees = [tree._replace(shares=tree.shares @ wanted) for tree in trees_of(model)]
        return add("Div", graph.sum_of_trees(X, trees), float(len(trees)))
    return add("MatMul", add("Softmax", margins, axis=1), to_classes)


def _add_outputs(graph: Graph, lite: LiteContents, shares: str) -> None:
    """Add ``score``, ``verdict`` and, for a multi-class model, ``class``."""
    add = graph.add
    score = add("Sub", 1.0, add("Gather", shares, 0, axis=1), name="score")
    is_attack = add("Greater", score, 0.5 if lite.threshold is None else lite.threshold)
    if len(lite.classes) > 2:
        attacks = add("Gather", shares, np.arange(1, len(lite.classes)), axis=1)
        predicted = add("ArgMax", shares, axis=1, keepdims=0)
        if lite.threshold is not None:
            predicted = add(
                "Where", is_attack, add("Add", add("ArgMax", attacks, axis=1, keepdims=0), 1), 0
            )
        is_attack = add("Greater", predicted, 0)
        add("Gather", np.array(lite.classes, object), predicted, name="class")
    verdicts = np.array(["benign", "attack"], object)
    add("Gather", verdicts, graph.cast(is_attack, np.int64), name="verdict")
