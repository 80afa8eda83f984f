"""One safetensors file that holds many of ours, each as an array of bytes.

The library writes and maps a file whole, and a fleet's may be most of the memory. These go one at a time.
"""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from neuroevo._runtime import storage
from neuroevo._runtime.atomic import replacing
from neuroevo.errors import InputError

VERSION = 2
# Room for a member's entry in the header, which is written last.
ENTRY_BYTES = 96


def write(
    path: str | os.PathLike[str],
    kind: str,
    fields: Mapping[str, Any],
    names: Sequence[str],
    contents: Iterable[bytes],
    is_private: bool = False,
) -> None:
    metadata = {"__metadata__": storage.metadata_of(kind, {**fields, "members": list(names)}, VERSION)}
    room = 8 * (1 + (len(json.dumps(metadata)) + ENTRY_BYTES * len(names)) // 8)
    entries, end = {}, 0
    with replacing(path, is_private) as file:
        file.seek(8 + room)
        for at, content in enumerate(contents):
            start, end = end, end + file.write(content)
            entries[f"member {at}"] = {"dtype": "U8", "shape": [end - start], "data_offsets": [start, end]}
        if 8 + room + end > storage.MAX_BUNDLE_BYTES or room > storage.MAX_HEADER_BYTES:
            raise InputError(f"{path} would be larger than the limit of 16 GiB, or 16 MiB of names")
        file.seek(0)
        file.write(room.to_bytes(8, "little") + json.dumps(entries | metadata).encode().ljust(room))


def members(path: str | os.PathLike[str], bundle: storage.Stored) -> Iterator[tuple[str, storage.Stored]]:
    """``storage.read`` has given the ``bundle``, and so has checked the file's layout."""
    with Path(path).open("rb") as file:
        room = int.from_bytes(file.read(8), "little")
        with storage.checking(path):
            header, names = json.loads(file.read(room)), [*map(str, bundle.fields["members"])]
            places = [header[f"member {at}"]["data_offsets"] for at in range(len(names))]
        for name, (start, end) in zip(names, places, strict=True):
            file.seek(8 + room + start)
            content = file.read(min(end - start, storage.MAX_BYTES + 1))
            yield name, storage.unpack(f"{path}, machine {name!r},", content)
