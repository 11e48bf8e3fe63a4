import pytest

from gpu_ids import InputError, make_model
from gpu_ids.backends import parse_models, parse_selections


def test_sweeps_multiply_and_other_specs_stay_as_typed():
    specs = parse_selections(["chi2:min=1e+3+forest:k=5/10,trees=9", "random: k=3", "random: k=3"])
    assert [spec.text for spec in specs] == [
        "chi2:min=1e+3+forest:k=5,trees=9",
        "chi2:min=1e+3+forest:k=10,trees=9",
        "random: k=3",
    ]
    assert [step.options for step in specs[1].steps] == [{"min": 1000.0}, {"k": 10, "trees": 9}]


@pytest.mark.parametrize(
    ("parse", "spec", "message"),
    [
        (parse_models, "random-forrest", "Did you mean 'random-forest'"),
        (parse_models, "KNN", "Did you mean 'knn'"),
        (parse_models, "kmeans:cluster=3", "Did you mean 'clusters'"),
        (parse_models, "knn:k=0", "k must be a whole number from 1"),
        (parse_models, "knn:k=2.5", "not '2.5'"),
        (parse_models, "knn:k", "not ''"),
        (parse_models, "knn:k=1,k=2", "given twice"),
        (parse_models, "som:grid=10", "such as 10x10"),
        (parse_models, "som:grid=0x4", "such as 10x10"),
        (parse_models, "kmeans:tol=nan", "not negative"),
        (parse_models, "majority:k=1", "Write just 'majority'"),
        (parse_models, "knn+som", "no model is called"),
        (parse_selections, "chi2+infogain", "Did you mean 'info-gain'"),
        (parse_selections, "chi2+", "no selector is called ''"),
        (parse_selections, "wrapper:model=naive-bays", "Did you mean .naive-bayes."),
        (parse_selections, "wrapper:search=back", "best-first or forward"),
        (parse_selections, "list:", "names no feature"),
        (parse_selections, "forest:k=5/x", "not 'x'"),
    ],
)
def test_a_wrong_spec_is_refused_with_a_remedy(parse, spec, message):
    with pytest.raises(InputError, match=message):
        parse([spec])


def test_a_sweep_is_not_one_model():
    with pytest.raises(InputError, match="sweep of 2"):
        make_model("knn:k=1/3")
