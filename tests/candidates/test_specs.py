import pytest

from gpu_ids import InputError, make_model
from gpu_ids.candidates import MODEL, SELECTOR, candidates_of


def test_sweeps_multiply_and_other_specs_stay_as_typed():
    given = ["chi2:min=1e+3+forest:k=5/10,trees=9", "random: k=3", "random: k=3"]
    specs = list(candidates_of(given, SELECTOR).values())
    assert [spec.label for spec in specs] == [
        "chi2:min=1e+3+forest:k=5,trees=9",
        "chi2:min=1e+3+forest:k=10,trees=9",
        "random: k=3",
    ]
    assert [step.options for step in specs[1].steps] == [{"min": 1000.0}, {"k": 10, "trees": 9}]


@pytest.mark.parametrize(
    ("role", "spec", "message"),
    [
        (MODEL, "random-forrest", "Did you mean 'random-forest'"),
        (MODEL, "KNN", "Did you mean 'knn'"),
        (MODEL, "kmeans:cluster=3", "Did you mean 'clusters'"),
        (MODEL, "knn:k=0", "k must be a whole number from 1"),
        (MODEL, "knn:k=2.5", "not '2.5'"),
        (MODEL, "knn:k", "not ''"),
        (MODEL, "knn:k=1,k=2", "given twice"),
        (MODEL, "som:grid=10", "such as 10x10"),
        (MODEL, "som:grid=0x4", "such as 10x10"),
        (MODEL, "kmeans:tol=nan", "not negative"),
        (MODEL, "majority:k=1", "Write just 'majority'"),
        (MODEL, "knn+som", "no model is called"),
        (SELECTOR, "chi2+infogain", "Did you mean 'info-gain'"),
        (SELECTOR, "chi2+", "no selector is called ''"),
        (SELECTOR, "wrapper:model=naive-bays", "Did you mean .naive-bayes."),
        (SELECTOR, "wrapper:search=back", "best-first or forward"),
        (SELECTOR, "list:", "names no feature"),
        (SELECTOR, "forest:k=5/x", "not 'x'"),
    ],
)
def test_a_wrong_spec_is_refused_with_a_remedy(role, spec, message):
    with pytest.raises(InputError, match=message):
        candidates_of(spec, role)


def test_a_sweep_is_not_one_model():
    with pytest.raises(InputError, match="sweep of 2"):
        make_model("knn:k=1/3")
