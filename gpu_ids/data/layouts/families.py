"""Attack families: the classes that are too alike for one to count as unseen beside another."""

import re
from collections.abc import Mapping

from gpu_ids.data.labels.values import label_key

# NSL-KDD's usual four. Papers differ on worm and httptunnel.
_KDD_MEMBERS = {
    "DoS": "back land neptune pod smurf teardrop apache2 mailbomb processtable udpstorm worm",
    "Probe": "ipsweep nmap portsweep satan mscan saint",
    "R2L": "ftp_write guess_passwd imap multihop phf spy warezclient warezmaster named sendmail "
    "snmpgetattack snmpguess xlock xsnoop httptunnel",
    "U2R": "buffer_overflow loadmodule perl rootkit ps sqlattack xterm",
}
KDD = {name: "|".join(members.split()) for name, members in _KDD_MEMBERS.items()}
# The CIC sets, CICIoT2023 among them.
_BY_NAME = {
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


def families_of(classes: list[str], of_layout: Mapping[str, str]) -> list[str]:
    """Return each class's family. A class of no known family is its own.

    The first class is benign. Where the layout has no families, the names of the attacks decide.
    """
    attacks = classes[1:]
    is_kdd = 2 * sum(_family(name, KDD) != name for name in attacks) > len(attacks)
    patterns = of_layout or (KDD if is_kdd else _BY_NAME)
    return [_family(name, patterns) for name in classes]


def _family(name: str, patterns: Mapping[str, str]) -> str:
    key = label_key(name)
    return next((family for family, p in patterns.items() if re.fullmatch(p, key)), name)
