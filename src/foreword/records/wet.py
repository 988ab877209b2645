"""Common Crawl's WET files, through warcio: WARC records that each hold the text of a page."""

import copy
import re
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any, Self

from foreword.errors import ForewordError
from foreword.records import blocks
from foreword.records.batch import DEFAULT_FIELD, Batch, SourceFile, Splices, spliced
from foreword.records.in_memory import Records
from foreword.records.writer import Annotations, Output, Writer, added_cells

_FIELDS = {"WARC-Record-ID": "id", "WARC-Target-URI": "url", "WARC-Date": "date"}  # other headers keep their names
_END_OF_HEADERS = re.compile(rb"\r?\n\r?\n")
_DIGESTS = ("warc-block-digest", "warc-payload-digest")


class WetRecords(Records):
    suffix = ".wet"

    def __init__(self, file: SourceFile, first_row: int, read: list[tuple[dict[str, str], bytes]]) -> None:
        pages = [(record, stored) for record, stored in read if record["WARC-Type"] == "conversion"]
        super().__init__(file.name, first_row, [record for record, _ in pages], file.field)
        self.stored = [stored for _, stored in pages]
        self.warcinfo = [stored for record, stored in read if record["WARC-Type"] == "warcinfo"]
        self.stored_bytes = sum(map(len, self.stored))

    def stored_rows(self) -> list[bytes]:
        return self.stored

    def edited(self, splices: Splices) -> Self:
        """A record's length and digests follow its text."""
        import base64
        import hashlib

        if self._field != DEFAULT_FIELD:
            raise ForewordError(f"{self._field!r} is a header of {self.name}, and is not changed; leave out --field")
        clone = copy.copy(self)
        clone.stored = self.stored.copy()
        clone._held = self._held.copy()
        for row, own in splices.items():
            record, stored = self._held[row], self.stored[row]
            text = spliced(record[DEFAULT_FIELD], own)
            content = text.encode()
            digest = "sha1:" + base64.b32encode(hashlib.sha1(content, usedforsecurity=False).digest()).decode()
            values = {"content-length": str(len(content))} | dict.fromkeys(_DIGESTS, digest)
            renewed = {name: values[name.lower()] for name in record if name.lower() in values}
            start = next(_END_OF_HEADERS.finditer(stored)).end()
            headers = stored[:start]
            for name, value in renewed.items():
                headers = re.sub(rf"(?m)^({name}[ \t]*:[ \t]*)\S+".encode(), rf"\g<1>{value}".encode(), headers)
            clone.stored[row] = headers + content + stored[start + len(record[DEFAULT_FIELD].encode()) :]
            clone._held[row] = record | renewed | {DEFAULT_FIELD: text}
        clone._texts = clone._read(self._first_row, self._field)
        return clone


def claims(file: SourceFile) -> bool:
    return not file.wants_lines and (file.suffix in WRITERS or bool(re.match(rb"WARC/1\.[01]\r?\n", file.text.head)))


def batches(file: SourceFile) -> Iterator[Batch]:
    first_row = 1
    for read in blocks.in_blocks(_records(file), lambda item: len(item[1])):
        batch = WetRecords(file, first_row, read)
        yield batch
        first_row += batch.size


def _records(file: SourceFile) -> Iterator[tuple[dict[str, str], bytes]]:
    """Each record's fields, and its bytes as they are stored."""
    from warcio.archiveiterator import WARCIterator
    from warcio.exceptions import ArchiveLoadFailed

    chunks = file.text.chunks()
    pending = bytearray()  # from the start of the current record

    def read(size: int) -> bytes:
        pending.extend(chunk := next(chunks, b""))
        return chunk

    archive: Any = WARCIterator(SimpleNamespace(read=read), no_record_parse=True)
    offset = 0
    try:
        for record in archive:
            content = record.raw_stream.read()
            archive.read_to_end()
            if len(content) != record.length or archive.err_count or not record.rec_type:
                raise ArchiveLoadFailed("a record does not have its Content-Length")
            if record.rec_type not in ("warcinfo", "conversion"):
                raise ForewordError(f"{file.name} is a WARC of {record.rec_type} records, not text; use its WET file")
            fields = {_FIELDS.get(name, name): value for name, value in record.rec_headers.headers}
            fields |= {"WARC-Type": record.rec_type, "text": content.decode(errors="surrogateescape")}
            yield fields, bytes(pending[: archive.offset - offset])
            del pending[: archive.offset - offset]
            offset = archive.offset
    except ArchiveLoadFailed as error:
        raise ForewordError(f"{file.name} is damaged or cut short after byte {offset:,}: {error!s:.100}") from None


def compresses_records(name: str) -> bool:
    """WARC's readers need a gzip member for each record, so the writer compresses such a file itself."""
    return name.lower().endswith(".wet.gz")


class WetWriter(Writer):
    """An added field becomes a header."""

    def __init__(self, output: Output) -> None:
        self._output = output

    def write_rows(self, batch: Batch, rows: Sequence[int], added: Annotations) -> None:
        if not isinstance(batch, WetRecords):
            raise ForewordError(f"{batch.name} is no WET file, so its records cannot go into one; write .jsonl")
        records = list(batch.warcinfo)
        for row, cells in zip(rows, added_cells(added, len(rows)), strict=True):
            headers = "".join(f"\r\n{name}: {' '.join(cell.split())}" for name, cell in zip(added, cells, strict=True))
            stored = batch.stored[row]
            end = len(_END_OF_HEADERS.split(stored, 1)[0])
            records.append(stored[:end] + headers.encode() + stored[end:])
        if compresses_records(self._output.name):
            import gzip

            records = [gzip.compress(record, compresslevel=6, mtime=0) for record in records]
        self._output.stream.write(b"".join(records))


WRITERS = {".wet": WetWriter}
