"""Download public data sets, and record where each is, its terms of use and whom to cite."""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from gpu_ids.errors import InputError, nearest_name

ByteProgress = Callable[[int, int], None]
"""A function to call with the number of bytes downloaded so far, and the total."""
ATTEMPTS = 5
"""A download is given up after this many attempts in a row that brought nothing new."""
FIRST_PAUSE = 0.5
"""The seconds to wait before the second attempt. Each later pause is twice as long."""


@dataclass(frozen=True)
class Remote:
    """A file on a server, with the checksum that a download must have."""

    url: str
    sha256: str | None = None


@dataclass(frozen=True)
class PublicSet:
    """The description of a public data set, and the way to get it."""

    about: str
    page: str
    terms: str
    citation: str
    files: dict[str, Remote] = field(default_factory=dict)
    """The files to download, by the name to save each under. Empty if there is no direct link."""
    by_hand: str = "Its makers hand it out through their own page."
    """The instructions for a set that has no direct link."""


_UNB = "https://www.unb.ca/cic/datasets"
_USUAL_TERMS = "Free for research if you cite it. The makers' page has the terms in force."
_ICISSP = (
    "I. Sharafaldin, A. H. Lashkari and A. A. Ghorbani, Toward Generating a New Intrusion "
    "Detection Dataset and Intrusion Traffic Characterization, ICISSP 2018."
)
_NSL_MIRROR = (
    "https://raw.githubusercontent.com/defcom17/NSL_KDD/27bbbdf5c5cccf9970b8b6037a0f19dc09c5a0a9"
)
_NSL_FILES = {
    "KDDTrain+.txt": "1b86d2f957b33082081bba410fe129b475efebcc13c9014c3f447c8271aadf95",
    "KDDTest+.txt": "fa46b0935342616aa83b7c2578db355b6a7aaabbc492248172c7a1e8b7ab8f84",
}
_BUCKET = "https://cse-cic-ids2018.s3.ca-central-1.amazonaws.com/" + quote(
    "Processed Traffic Data for ML Algorithms"
)
# The makers publish no checksums. These are the ones that other users of the bucket report.
_DAYS = {
    "Wednesday-14-02": "acff8bc61376ee031d80878ee6099e0b1a87a1bd711d8068298421418c9f8147",
    "Thursday-15-02": "fa2947a8256d81ee9103ae16139d62d0e17aa23e696ee80d9e76fb51c01c9c4b",
    "Friday-16-02": "1a4919faa0c49c7af97230b0c2d076eba23ee6dd81103a3801d51ac316355d8b",
    "Thuesday-20-02": "7287a4d7740a1dddbf330ceb2beb6a4889d33ba63674558a68b5eb50d16711df",
    "Wednesday-21-02": "a5f4a1c2689e0aa6566c03a58466de9c407c0be0cbd3cc69306544026611be04",
    "Thursday-22-02": "da33c927018274f9d49b145baa00e4ce0526c25b3b890b34c489e247b5e24544",
    "Friday-23-02": "d0a7f5059d9823b6e9b392b759e306481a3502d190dea7a1b5502ae079ea069b",
    "Wednesday-28-02": "f15e2a12304446058a0186c8ad67de2bd15735a9ba5c70c9a1f4c4242ab06771",
    "Thursday-01-03": "b0534c5d7d8b41e03df71c6966c995d116a8ed28e61f377c8b14cdf5d28f4edf",
    "Friday-02-03": "d96f38e7496aba83475031e6fb8c6fdf1abf6aa1b71325a917798f3c7de93de1",
}
_IDS2018_FILES = {
    f"{day}-2018_TrafficForML_CICFlowMeter.csv": digest for day, digest in _DAYS.items()
}


def _kdd99(about: str, name: str, number: int, digest: str) -> PublicSet:
    return PublicSet(
        about,
        "https://archive.ics.uci.edu/ml/machine-learning-databases/kddcup99-mld/",
        _USUAL_TERMS,
        "KDD Cup 1999 Data, UCI Machine Learning Repository.",
        {name: Remote(f"https://ndownloader.figshare.com/files/{number}", digest)},
    )


SETS = {
    "nsl-kdd": PublicSet(
        "NSL-KDD, training and test files (23 MB), from a mirror",
        f"{_UNB}/nsl.html",
        _USUAL_TERMS,
        "M. Tavallaee, E. Bagheri, W. Lu and A. A. Ghorbani, A Detailed Analysis of the KDD CUP 99 "
        "Data Set, IEEE CISDA 2009.",
        {
            name: Remote(f"{_NSL_MIRROR}/{quote(name)}", digest)
            for name, digest in _NSL_FILES.items()
        },
    ),
    "kdd99": _kdd99(
        "KDD Cup 99, 4,898,431 flows",
        "kddcup.data.gz",
        5976045,
        "3b6c942aa0356c0ca35b7b595a26c89d343652c9db428893e7494f837b274292",
    ),
    "kdd99-10": _kdd99(
        "KDD Cup 99, the 10% file",
        "kddcup-10-percent.data.gz",
        5976042,
        "8045aca0d84e70e622d1148d7df782496f6333bf6eb979a1b0837c42a9fd9561",
    ),
    "cse-cic-ids2018": PublicSet(
        "CSE-CIC-IDS2018, ten days (6.9 GB)",
        f"{_UNB}/ids-2018.html",
        _USUAL_TERMS,
        f"{_ICISSP} Also link to https://registry.opendata.aws/cse-cic-ids2018/",
        {name: Remote(f"{_BUCKET}/{name}", digest) for name, digest in _IDS2018_FILES.items()},
    ),
    "cicids2017": PublicSet(
        "CICIDS2017",
        f"{_UNB}/ids-2017.html",
        _USUAL_TERMS,
        _ICISSP,
        by_hand="Its makers ask you to fill in a form. Take MachineLearningCSV.zip, or "
        "GeneratedLabelledFlows.zip if you want times; gpu-ids reads the zip as it is.",
    ),
    "cicids2017-improved": PublicSet(
        "CICIDS2017, corrected",
        "https://intrusion-detection.distrinet-research.be/CNS2022/",
        _USUAL_TERMS,
        "L. Liu, G. Engelen, T. Lynar, D. Essam and W. Joosen, Error Prevalence in NIDS datasets: "
        f"A Case Study on CIC-IDS-2017 and CSE-CIC-IDS-2018, IEEE CNS 2022. Also {_ICISSP}",
    ),
    "cic-ddos2019": PublicSet(
        "CIC-DDoS2019",
        f"{_UNB}/ddos-2019.html",
        _USUAL_TERMS,
        "I. Sharafaldin, A. H. Lashkari, S. Hakak and A. A. Ghorbani, Developing Realistic "
        "Distributed Denial of Service (DDoS) Attack Dataset and Taxonomy, IEEE ICCST 2019.",
    ),
    "ddos-combined": PublicSet(
        "The combined DDoS set",
        "https://www.kaggle.com/datasets/devendra416/ddos-datasets",
        "Those of Kaggle, and of the CIC sets that it was made from.",
        _ICISSP,
        by_hand="It is on Kaggle. Take ddos_balanced/final_dataset.csv.",
    ),
    "netflow": PublicSet(
        "The NetFlow sets, v1 to v3",
        "https://staff.itee.uq.edu.au/marius/NIDS_datasets/",
        "Academic research only; other use needs the authors' agreement.",
        "M. Sarhan, S. Layeghy and M. Portmann, Towards a Standard Feature Set for Network "
        "Intrusion Detection System Datasets, doi:10.1007/s11036-021-01843-0.",
    ),
    "unsw-nb15": PublicSet(
        "UNSW-NB15",
        "https://research.unsw.edu.au/projects/unsw-nb15-dataset",
        _USUAL_TERMS,
        "N. Moustafa and J. Slay, UNSW-NB15: A Comprehensive Data Set for Network Intrusion "
        "Detection Systems, MilCIS 2015.",
    ),
}


def public_set(name: str) -> PublicSet:
    """Look up a data set by its name, in any letter case."""
    if name.lower() not in SETS:
        raise InputError(f"no data set is called '{name}'. {nearest_name(name, SETS)}")
    return SETS[name.lower()]


def download(
    name: str, folder: Path | None, mirror: str | None, progress: Callable[[str], ByteProgress]
) -> Iterator[Path]:
    """Yield the path of each file of a set, downloading those that are missing or damaged.

    The files go to ``folder``, or else to the cache. ``progress`` is called with a file's name, and
    returns the function that follows that file's download.
    """
    import pooch

    cache = Path(os.environ.get("GPU_IDS_CACHE") or pooch.os_cache("gpu-ids"))
    for file, remote in public_set(name).files.items():
        url = f"{mirror.rstrip('/')}/{quote(file)}" if mirror else remote.url
        target = (folder or cache / name.lower()) / file
        if target.is_file() and remote.sha256 in (None, pooch.file_hash(target)):
            yield target
            continue
        if folder and target.is_file():
            raise InputError(
                f"{target}: another file has this name, and is kept. Choose another --out."
            )
        draft = target.with_name(f".{file}.part")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            _fetch_with_retries(url, draft, progress(file))
        except (OSError, ValueError) as error:
            response = getattr(error, "response", None)
            cause = type(error).__name__ if response is None else response.status_code
            raise InputError(
                f"{url}: cannot be fetched into {target.parent} ({cause}). Run again to resume, "
                f"give --mirror, or see {public_set(name).page}"
            ) from error
        if remote.sha256 not in (None, pooch.file_hash(draft)):
            draft.unlink()
            raise InputError(
                f"{url}: the download is not the expected file, and was not kept. Try again, or "
                "give --mirror."
            )
        draft.replace(target)
        yield target


def _fetch_with_retries(url: str, draft: Path, progress: ByteProgress) -> None:
    """Download the rest of ``draft``, and try again after any failure that may be temporary."""
    import requests

    failures = 0
    most_bytes = _size(draft)
    while True:
        try:
            return _fetch_rest(url, draft, progress)
        except requests.RequestException as error:
            status = 500 if error.response is None else error.response.status_code
            failures = 1 if _size(draft) > most_bytes else failures + 1
            most_bytes = max(most_bytes, _size(draft))
            is_temporary = (status >= 500 or status in (408, 429)) and not isinstance(
                error, ValueError
            )
            if failures >= ATTEMPTS or not is_temporary:
                raise
            time.sleep(FIRST_PAUSE * 2 ** (failures - 1))


def _fetch_rest(url: str, draft: Path, progress: ByteProgress) -> None:
    """Request the bytes that ``draft`` lacks. If the server ignores the range, start again."""
    import requests

    done = _size(draft)
    # A range counts the bytes as they are stored, so the server must not compress them.
    headers = {"Accept-Encoding": "identity"}
    if done:
        headers["Range"] = f"bytes={done}-"
    with requests.get(url, headers=headers, stream=True, timeout=60) as response:
        if done and response.status_code == requests.codes.range_not_satisfiable:
            return  # nothing is left, and the checksum will tell whether it is whole
        response.raise_for_status()
        if response.status_code != requests.codes.partial_content:
            done = 0
        total = done + int(response.headers.get("Content-Length", 0))
        with draft.open("ab" if done else "wb") as file:
            for chunk in response.iter_content(1 << 16):
                done += file.write(chunk)
                progress(done, total)


def _size(file: Path) -> int:
    return file.stat().st_size if file.exists() else 0
