"""From stored bytes to blocks of whole lines in UTF-8."""

import codecs
import re
from collections.abc import Generator, Iterator
from typing import IO

import numpy as np

from steadfit.core.errors import DataError

BLOCK_BYTES = 4 << 20
MAX_LINE_BYTES = 4 << 20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference


def line_blocks(
    stream: IO[bytes], name: str, encoding: str, size: int
) -> Generator[tuple[bytes, bool], None, None]:
    """Blocks whose lines end in LF or CRLF, each with whether it is the last. None ends inside quotes."""
    blocks = _utf8(stream, name, encoding, size)
    rest, held = b"", next(blocks, b"").removeprefix(codecs.BOM_UTF8)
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
    """Text that starts as ASCII has its encoding settled at the first block that is not."""
    decoder = codecs.getincrementaldecoder(encoding)() if encoding else None
    try:
        while data := stream.read(size):
            if not encoding and data.isascii():
                yield data
                continue
            if decoder is None:
                for _ in range(64):  # end on a whole character
                    data += stream.read(2) if data[-1] >= 0x80 else b""
                encoding = _detect(data, name)
                decoder = codecs.getincrementaldecoder(encoding)()
            yield decoder.decode(data).encode()
        if decoder:
            decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise DataError(f"{name} is not {encoding} text throughout ({error}). Name its --encoding.") from None


def _detect(data: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=np.inf, preemptive_behaviour=False)
    possible = {encoding for match in matches for encoding in match.could_be_from_charset}
    for encoding in _ENCODINGS:
        if encoding in possible:
            return encoding
    raise DataError(f"{name} is not text in UTF-8, UTF-16 or cp1252. If it is text, name its --encoding.")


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
    returns = np.flatnonzero(codes[:-1] == ord("\r"))
    return (
        block
        if codes[-1] != ord("\r") and (codes[returns + 1] == ord("\n")).all()
        else re.sub(rb"\r\r?\n|\r", b"\n", block)
    )
