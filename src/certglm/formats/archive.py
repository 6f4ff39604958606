"""The container of certificates and checkpoints: a ZIP file with nothing compressed.

Its first member is a JSON header with the format's name and version. The others are raw numbers.
"""

import json
import os
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from certglm.backend.files import replacing

#: The version of each format that is written. All earlier ones must stay readable.
VERSIONS = {"certificate": 2, "checkpoint": 2}
MOST_HEADER_BYTES = 2**26

_HEADER = "header.json"
_MOST_DIRECTORY_BYTES = 512
_ENDING_BYTES, _ZIP64_ENDING_BYTES = 22, 98


class BadFile(ValueError):
    """A file is not what it should be. The message says why."""


def write_archive(
    path: Path, kind: str, header: dict[str, Any], members: Mapping[str, Iterable[Any]]
) -> None:
    """Each member is given as pieces of bytes, so that none need be whole in memory."""
    fields = {"format": f"certglm {kind}", "version": VERSIONS[kind], **header}
    text = json.dumps(fields, allow_nan=False).encode()
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, pieces in {_HEADER: [text], **members}.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                for piece in pieces:
                    member.write(piece)


def _header_of(archive: zipfile.ZipFile, kind: str) -> dict[str, Any]:
    if _HEADER not in archive.namelist():
        raise BadFile(f"the file is not a certglm {kind}")
    if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
        raise BadFile(f"the file has compressed members, which a {kind} never has")
    if archive.getinfo(_HEADER).file_size > MOST_HEADER_BYTES:
        raise BadFile(f"the file's header is over the limit of {MOST_HEADER_BYTES >> 20} MB")
    header = json.loads(archive.read(_HEADER))
    if header["format"] != f"certglm {kind}":
        raise BadFile(f"the file is not a certglm {kind}")
    if header["version"] not in range(1, VERSIONS[kind] + 1):
        raise BadFile(f"the {kind} has version {header['version']!r:.20}; upgrade certglm")
    if damaged := archive.testzip():
        raise BadFile(f"the file is damaged: its member {damaged!r:.40} fails its checksum")
    return dict(header)


def _check_ending(file: Any, kind: str) -> None:
    """Before `zipfile` sees it, as that reads a directory of any size into memory."""
    file.seek(max(file.seek(0, os.SEEK_END) - _ZIP64_ENDING_BYTES, 0))
    long, short = (ending := file.read()), ending[-_ENDING_BYTES:]
    if not short.startswith(b"PK\5\6"):
        raise BadFile(f"the file is truncated, or is not a certglm {kind}")
    length = long[40:48] if long.startswith(b"PK\6\6") else short[12:16]
    if int.from_bytes(length, "little") > _MOST_DIRECTORY_BYTES:
        raise BadFile(f"the file is not a certglm {kind}")


@contextmanager
def open_archive(
    path: str | os.PathLike[str], kind: str
) -> Iterator[tuple[dict[str, Any], zipfile.ZipFile]]:
    """The header and the members. Whatever goes wrong in reading them becomes a `BadFile`."""
    with Path(path).expanduser().open("rb") as file:
        try:
            _check_ending(file, kind)
            with zipfile.ZipFile(file) as archive:
                yield _header_of(archive, kind), archive
        except (BadFile, MemoryError):
            raise
        except Exception as error:
            raise BadFile(
                f"the file is damaged ({type(error).__name__}: {error!s:.200})"
            ) from error
