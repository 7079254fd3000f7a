"""From stored bytes to blocks of whole lines in UTF-8."""

import codecs
import re
from collections.abc import Iterator
from typing import IO

import numpy as np

from steadfit.core.errors import DataError

BLOCK_BYTES = 4 << 20
MAX_LINE_BYTES = 4 << 20


def line_blocks(stream: IO[bytes], name: str, encoding: str, size: int) -> Iterator[tuple[bytes, bool]]:
    """Blocks whose lines end in LF or CRLF, each with whether it is the last. None ends inside quotes."""
    blocks = _utf8(stream, name, encoding, size)
    rest, held = b"", next(blocks, b"").removeprefix(codecs.BOM_UTF8)
    if held.count(b"\0", 0, 1000) > min(len(held), 1000) / 4:
        raise DataError(f"{name} is in no format that Steadfit reads. For UTF-16, give --encoding utf-16-le.")
    for data in blocks:
        footer = len(data) < size // 16  # stays with the rows above it
        cut = 0 if footer else _last_line_end(held, rest.count(b'"'))
        if cut:
            yield _plain_line_ends(b"".join([rest, memoryview(held)[:cut]])), False
            rest = b""
        elif len(rest) > MAX_LINE_BYTES:
            raise DataError(f"{name} has a line of more than {MAX_LINE_BYTES >> 20} MB, which is the limit.")
        rest, held = rest + held[cut:], data
    yield _plain_line_ends(rest + held), True


def count(block: bytes, character: str) -> int:
    """Several times as fast as `bytes.count`, and other threads run meanwhile."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))


def _utf8(stream: IO[bytes], name: str, encoding: str, size: int) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)() if encoding else None
    try:
        while data := stream.read(size):
            if decoder is None and not data.isascii():  # ASCII is the same in all, so it settles nothing
                data += stream.readline(size)
                decoder = codecs.getincrementaldecoder(encoding := _encoding_of(data))()
            yield decoder.decode(data).encode() if decoder else data
        if decoder:
            decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise DataError(
            f"{name} is not {encoding} text ({error}), nor in another format that Steadfit reads. "
            "If it is text, name its --encoding."
        ) from None


def _encoding_of(lines: bytes) -> str:
    """Text that is not Unicode comes from Windows."""
    from charset_normalizer import from_bytes

    sample = lines.removesuffix(b"\n") if len(lines) % 2 else lines  # half of a line end in UTF-16
    match = from_bytes(sample, cp_isolation=["utf_8", "utf_16"], threshold=np.inf).best()
    return match.encoding if match else "cp1252"


def _last_line_end(data: bytes, quotes: int) -> int:
    """Just past the last line end that has an even number of quotes before it. Stray quotes are ignored."""
    end = b"\n" if b"\n" in data else b"\r"
    cut = last = data.rfind(end, 0, len(data) - (end == b"\r")) + 1
    quotes += count(data, '"') - data.count(b'"', cut) if b'"' in data else 0
    for _ in range(1000):
        if quotes % 2 == 0:
            return cut or last
        earlier = data.rfind(end, 0, cut - 1) + 1
        quotes, cut = quotes - data.count(b'"', earlier, cut), earlier
    return last


def _plain_line_ends(block: bytes) -> bytes:
    if b"\r" not in block:
        return block
    codes = np.frombuffer(block, np.uint8)
    after_returns = codes.take(np.flatnonzero(codes == ord("\r")) + 1, mode="clip")
    return block if (after_returns == ord("\n")).all() else re.sub(rb"\r\r?\n|\r", b"\n", block)
