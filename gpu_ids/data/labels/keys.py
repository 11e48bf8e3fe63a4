"""The *key* of a label, by which labels are compared. It ignores letter case and spacing."""

_PLACEHOLDERS = {"needmanuallabel", "cic", "no label", "unlabeled", "unlabelled"}
_SYNONYMS = {
    "botnet": "bot",
    "bots": "bot",
    "backdoors": "backdoor",
    "port scanning": "portscan",
    "infilteration": "infiltration",
}


def label_key(name: str) -> str:
    """Return the normal form by which class names are compared. A placeholder's key is empty."""
    key = " ".join(name.casefold().split())
    return "" if key in _PLACEHOLDERS else _SYNONYMS.get(key, key)
