"""Values that files spell in different ways. They become one only where both spellings occur."""

import re
from collections.abc import Callable

import pandas as pd

from gpu_ids.data.cells import merge_names
from gpu_ids.data.names import words_key

PROTOCOLS = {
    "hopopt": 0, "icmp": 1, "igmp": 2, "tcp": 6, "udp": 17, "ipv6": 41, "gre": 47, "esp": 50,
    "ah": 51, "ipv6-icmp": 58, "icmp6": 58, "icmpv6": 58, "ospf": 89, "pim": 103, "sctp": 132,
}  # fmt: skip
"""IANA's numbers."""
# CSE-CIC-IDS2018's names for the attacks of CICIDS2017, without their spaces and dashes.
_ATTACKS = {
    "ftpbruteforce": "ftppatator",
    "sshbruteforce": "sshpatator",
    "bruteforceweb": "webattackbruteforce",
    "bruteforcexss": "webattackxss",
    "sqlinjection": "webattacksqlinjection",
    "ddosloichttp": "ddos",
}
_CASELESS = (
    r"(^|_)(proto|protocol|service|svc|app|application|conn_state|method|direction|reason|status"
    r"|host|domain|country|type|category|class)(_name)?$|^(flag|state)$"
)


def is_protocol(name: str) -> bool:
    return bool(re.fullmatch(r"(ip_|l_4_)?(pr|prot|proto|protocol)(_type)?", words_key(name)))


def value_key(name: str) -> Callable[[str], str]:
    """Return what a nominal column's values are compared by.

    Letter case can have a meaning: in Zeek's ``history`` it says which side sent the packet. So it
    is ignored only in the columns, and the words, where it is known to have none.
    """
    return (
        str.casefold if is_protocol(name) or re.search(_CASELESS, words_key(name)) else _as_written
    )


def _as_written(value: str) -> str:
    folded = value.casefold()
    return folded if folded in ("true", "false", "yes", "no", "none", "unknown") else value


def protocol_key(value: str) -> str:
    return str(PROTOCOLS.get(value.casefold(), value.casefold()))


def one_name_a_protocol(values: pd.Categorical) -> pd.Categorical:
    return _merged(values, protocol_key)


def one_name_an_attack(classes: pd.Categorical) -> pd.Categorical:
    def key(name: str) -> str:
        if not re.search("[a-z]{3}", name.casefold()):
            return name
        bare = re.sub(r"[\s_-]", "", re.sub(r"(?<=dos) attacks?-", "", name.casefold()))
        return _ATTACKS.get(bare, bare)

    return _merged(classes, key)


def _merged(values: pd.Categorical, key: Callable[[str], str]) -> pd.Categorical:
    """Otherwise they stay in their order, which decides their codes."""
    names = list(values.categories)
    has_synonyms = len(set(map(key, names))) < len(names)
    if not has_synonyms:
        return values
    spelling = {key(name): name for name in names}  # the last in order: tcp, and not 6
    return merge_names(values.codes, [spelling[key(name)] for name in names], key)
