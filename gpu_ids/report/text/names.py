"""Readable names for models, selections and metrics, as a paper would print them."""

import re
from collections.abc import Mapping
from dataclasses import replace

from gpu_ids.candidates import MODEL, SELECTOR, Description

_NAMES = {
    MODEL: {
        "knn": "KNN",
        "kmeans": "k-means",
        "som": "SOM",
        "svm": "SVM",
        "mlp": "MLP",
        "c45": "C4.5",
        "naive-bayes": "naive Bayes",
        "majority": "majority class",
        "logistic": "logistic regression",
        "xgboost": "XGBoost",
        "lightgbm": "LightGBM",
        "adaboost": "AdaBoost",
        "logitboost": "LogitBoost",
        "bayes-logistic": "Bayesian logistic",
        "bayes-gaussian": "Bayesian Gaussian",
    },
    SELECTOR: {
        "all": "all features",
        "random": "random subset",
        "list": "fixed list",
        "chi2": "chi-squared",
        "info-gain": "information gain",
        "mutual-info": "mutual information",
        "anova": "ANOVA F",
        "mrmr": "mRMR",
        "forest": "forest importance",
        "lightgbm": "LightGBM gain",
        "permutation": "permutation importance",
        "shap": "SHAP",
        "rfe": "RFE",
        "pca": "PCA",
        "boruta": "Boruta",
        "uncorrelated": "correlation pruning",
        "auto": "smallest good subset",
    },
}
"""The names that are not just the spec's name with spaces in place of its dashes."""
_ARTICLES = {
    **dict.fromkeys(("random-forest", "decision-tree", "random-tree", "som", "cluster-vote"), "a "),
    **dict.fromkeys(("svm", "mlp", "isolation-forest"), "an "),
}
METRICS = {
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "fpr": "FPR",
    "mcc": "MCC",
    "roc_auc": "ROC AUC",
    "pr_auc": "PR AUC",
    "attack_recall": "recall of attacks",
    "matched_recall": "recall at the false-positive budget",
}


def plain_name(name: str, role: str) -> str:
    return _NAMES[role].get(name, name.replace("-", " "))


def capitalised(text: str) -> str:
    """Capitalise the first letter, unless it must stay small, as in mRMR and k-means."""
    return text[0].upper() + text[1:] if re.match("[a-z]{2}", text) else text


def readable(label: str, described: Description, role: str) -> str:
    """Turn a spec into a name: ``chi2:k=20+pca:k=5`` is "Chi-squared (k = 20) + PCA (k = 5)".

    A label that the user chose stays as it is, and an import path loses its modules.
    """
    if label != described.spec:
        return label
    if described.foreign:
        return re.sub(r"(?<![^+=(])([a-z_]\w*\.)+(?=[A-Z])", "", label)
    step_names = "|".join(map(re.escape, described.steps))
    steps = []
    for step in re.split(rf"\+(?=\s*(?:{step_names})\s*(?:[:+]|$))", label):
        name, _, options = (part.strip() for part in step.partition(":"))
        steps.append(plain_name(name, role) + (f" ({_spaced(options)})" if options else ""))
    return capitalised(" + ".join(steps))


def of_selector(described: Description, label: str) -> str:
    """Return the name of a selection without its size, which is that of its whole sweep."""
    if label != described.spec:
        return described.family
    return readable(described.family, replace(described, spec=described.family), SELECTOR)


def of_reference(against: str, selections: Mapping[str, Description]) -> str:
    """Return the words for what ``--against`` names: one selection, or each size of a sweep."""
    if against in selections:
        return f"“{readable(against, selections[against], SELECTOR)}”"
    label = next(label for label, each in selections.items() if each.family == against)
    return f"“{of_selector(selections[label], label)}” at the same size"


def in_a_sentence(label: str, described: Description, role: str) -> str:
    """Return a model's name with its article, as in "Use a random forest (trees = 20)"."""
    if label != described.spec or described.foreign:
        return readable(label, described, role)
    name, _, options = (part.strip() for part in label.partition(":"))
    article = _ARTICLES.get(name, "")
    return f"{article}{plain_name(name, role)}" + (f" ({_spaced(options)})" if options else "")


def _spaced(options: str) -> str:
    return re.sub(r"\s*,\s*", ", ", re.sub(r"\s*=\s*", " = ", options))
