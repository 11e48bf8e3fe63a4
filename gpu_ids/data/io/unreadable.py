"""Recognise the file formats that gpu-ids cannot read, and tell the user how to convert them."""

import re

from gpu_ids.errors import InputError

_ADVICE_BY_SIGNATURE = {
    rb"\xff\xfe|\xfe\xff|([ -~\t]\x00){4}|(\x00[ -~\t]){4}": (
        "UTF-16 text. Save it as UTF-8, or run iconv -f UTF-16 -t UTF-8"
    ),
    rb"\xd0\xcf\x11\xe0|PK\x03\x04.*(Content_Types|xl/|docProps|_rels|opendocument)": (
        "a spreadsheet. Save its sheet as CSV UTF-8"
    ),
    rb"\x0c\xa5": "nfdump's binary format. Convert it with nfdump -r FILE -o csv",
    rb"Date [a-z ]+  +.*Addr:Port": "nfdump's aligned text. Write it with nfdump -o csv",
    rb"\s*(\[\s*\{|\{\s*\n)": (
        "one JSON document. Write JSON Lines, with a flow a line, as jq -c '.[]' does"
    ),
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|PK\x03\x04|7z\xbc\xaf|Rar!\x1a": (
        "packed. Unpack it, or give it the ending that fits: .gz, .bz2, .xz, .zst or .zip"
    ),
    rb"PAR1\x15": "Parquet. Give it the ending .parquet",
    rb"[^\x00]*\x00": "a binary file. Save the flows as UTF-8 CSV or Parquet",
}


def refuse_unreadable(where: str, head: bytes) -> None:
    """Raise ``InputError`` if a file's first bytes show a format that cannot be read as text."""
    for signature, advice in _ADVICE_BY_SIGNATURE.items():
        if re.match(signature, head[:4096], re.DOTALL):
            raise InputError(f"{where}: this is {advice}.")
