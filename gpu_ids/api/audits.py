"""``audit_flows``: check a data set for flaws that would make a detector's results misleading."""

from gpu_ids.audit import Audit, run_audit
from gpu_ids.audit.base import AuditInput
from gpu_ids.data.dataset import Dataset
from gpu_ids.errors import NoLabels
from gpu_ids.inputs import Flows, Inputs, read_unlabelled
from gpu_ids.pipeline.table import build_table


def audit_flows(data: Dataset | Flows, *, test: Dataset | Flows | None = None) -> Audit:
    """Check flows for leaks, duplicates, imbalance and other flaws that could mislead a study.

    Parameters
    ----------
    data : path, list of paths, DataFrame or Dataset
        The labelled flows.
    test : as ``data``
        A test set to compare them with. It need not have labels.

    Returns
    -------
    Audit
        It has ``findings``, the most serious first, ``checks`` and ``to_dict()``.

    Examples
    --------
    >>> import gpu_ids, pandas as pd
    >>> frame = pd.DataFrame({"bytes": [40, 900] * 50, "label": ["benign", "dos"] * 50})
    >>> gpu_ids.audit_flows(frame).checks["duplicates"]
    'found'
    """
    flows = Inputs(data).load()[0]
    try:
        test_flows = Inputs(flows, test).load()[1]
    except NoLabels:
        assert test is not None and not isinstance(test, Dataset)
        with_unlabelled = build_table(flows, read_unlabelled(test, flows))
        return run_audit(
            AuditInput(flows, None, build_table(flows, None), unlabelled=with_unlabelled)
        )
    return run_audit(AuditInput(flows, test_flows, build_table(flows, test_flows)))
