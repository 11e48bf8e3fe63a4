"""Merge the different spellings of one value, such as ``tcp``, ``TCP`` and ``6``.

A value keeps its spelling unless another spelling of it occurs in the same column.
"""

import re
from collections.abc import Callable

import pandas as pd

from gpu_ids.data.cells import merge_names
from gpu_ids.data.names import words_key

PROTOCOLS = {
    "hopopt": 0, "icmp": 1, "igmp": 2, "tcp": 6, "udp": 17, "ipv6": 41, "gre": 47, "esp": 50,
    "ah": 51, "ipv6-icmp": 58, "icmp6": 58, "icmpv6": 58, "ospf": 89, "pim": 103, "sctp": 132,
}  # fmt: skip
"""IANA's number for each protocol name."""
# CSE-CIC-IDS2018's names for the attacks of CICIDS2017, without their spaces and dashes.
_ATTACK_SYNONYMS = {
    "ftpbruteforce": "ftppatator",
    "sshbruteforce": "sshpatator",
    "bruteforceweb": "webattackbruteforce",
    "bruteforcexss": "webattackxss",
    "sqlinjection": "webattacksqlinjection",
    "ddosloichttp": "ddos",
}
_CASE_INSENSITIVE_COLUMNS = (
    r"(^|_)(proto|protocol|service|svc|app|application|conn_state|method|direction|reason|status"
    r"|host|domain|country|type|category|class)(_name)?$|^(flag|state)$"
)


def is_protocol(name: str) -> bool:
    """Whether a column's name says that it holds the IP protocol."""
    return bool(re.fullmatch(r"(ip_|l_4_)?(pr|prot|proto|protocol)(_type)?", words_key(name)))


def value_key(name: str) -> Callable[[str], str]:
    """Return the function that gives the key by which this column's values are compared.

    Letter case can have a meaning: in Zeek's ``history`` it says which end sent the packet. So it
    is ignored only in the columns, and the words, where it is known to have none.
    """
    if is_protocol(name) or re.search(_CASE_INSENSITIVE_COLUMNS, words_key(name)):
        return str.casefold
    return _case_sensitive_key


def _case_sensitive_key(value: str) -> str:
    folded = value.casefold()
    return folded if folded in ("true", "false", "yes", "no", "none", "unknown") else value


def protocol_key(value: str) -> str:
    """Return a protocol's number as text, or its lower-case name if the number is unknown."""
    return str(PROTOCOLS.get(value.casefold(), value.casefold()))


def merge_protocol_synonyms(values: pd.Categorical) -> pd.Categorical:
    """Merge each protocol's name and number into one category."""
    return _merge_synonyms(values, protocol_key)


def merge_attack_synonyms(classes: pd.Categorical) -> pd.Categorical:
    """Merge the names that the CIC data sets give to one attack, such as their two for DoS Hulk."""

    def key(name: str) -> str:
        if not re.search("[a-z]{3}", name.casefold()):
            return name
        bare = re.sub(r"[\s_-]", "", re.sub(r"(?<=dos) attacks?-", "", name.casefold()))
        return _ATTACK_SYNONYMS.get(bare, bare)

    return _merge_synonyms(classes, key)


def _merge_synonyms(values: pd.Categorical, key: Callable[[str], str]) -> pd.Categorical:
    """Merge the names that share a key. If none do, the categories keep their order and codes."""
    names = list(values.categories)
    has_synonyms = len(set(map(key, names))) < len(names)
    if not has_synonyms:
        return values
    spelling = {key(name): name for name in names}  # the last in order: tcp, and not 6
    return merge_names(values.codes, [spelling[key(name)] for name in names], key)
