"""Group attack classes into families, such as DoS or Probe.

The classes of one family are so alike that a model trained on one has in effect seen the others.
"""

import re
from collections.abc import Mapping

from gpu_ids.data.labels.keys import label_key

# NSL-KDD's usual four families. Papers differ on worm and httptunnel.
_KDD_MEMBERS = {
    "DoS": "back land neptune pod smurf teardrop apache2 mailbomb processtable udpstorm worm",
    "Probe": "ipsweep nmap portsweep satan mscan saint",
    "R2L": "ftp_write guess_passwd imap multihop phf spy warezclient warezmaster named sendmail "
    "snmpgetattack snmpguess xlock xsnoop httptunnel",
    "U2R": "buffer_overflow loadmodule perl rootkit ps sqlattack xterm",
}
KDD = {name: "|".join(members.split()) for name, members in _KDD_MEMBERS.items()}
# The families of the CIC data sets, including CICIoT2023, as patterns of their labels.
_CIC = {
    "Web attack": r"web attack.*|brute force -(web|xss)|(sql|command) ?injection|xss"
    r"|uploading_attack|backdoor_malware|browserhijacking",
    "Brute force": r"(ftp|ssh)-(patator|bruteforce)|dictionarybruteforce",
    "DDoS": r"(ddos|drdos)([ _-].*)?",
    "DoS": r"dos([ _-].*)?",
    "Infiltration": r"infiltration.*",
    "Mirai": r"mirai[ _-].*",
    "Recon": r"recon[ _-].*|vulnerabilityscan",
    "Spoofing": r".*spoofing",
}


def families_of(classes: list[str], layout_families: Mapping[str, str]) -> list[str]:
    """Return each class's family. A class of no known family is its own.

    The first class is benign. Where the layout has no families, the names of the attacks decide.
    """
    attacks = classes[1:]
    is_kdd = 2 * sum(_family(name, KDD) != name for name in attacks) > len(attacks)
    guessed = KDD if is_kdd else _CIC
    patterns = layout_families or guessed
    return [_family(name, patterns) for name in classes]


def _family(name: str, patterns: Mapping[str, str]) -> str:
    key = label_key(name)
    return next(
        (family for family, pattern in patterns.items() if re.fullmatch(pattern, key)), name
    )
