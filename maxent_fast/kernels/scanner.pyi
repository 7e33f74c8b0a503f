from typing import final

from maxent_fast.arrays import Array

@final
class Names:
    def __new__(cls, seed: int) -> Names: ...
    def to_bytes(self) -> bytes: ...
    def add_lines(self, text: bytes | Array) -> None: ...
    def __len__(self) -> int: ...
    def to_list(self) -> list[str]: ...

def scan(
    text: bytes,
    label_place: str,
    value_style: str,
    labels: Names,
    names: Names,
    rows_out: Array,
    columns_out: Array,
    values_out: Array,
) -> tuple[int, int]: ...
