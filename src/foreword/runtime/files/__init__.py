"""Opening users' files: compressed or not for reading, whole or not at all for writing."""

from foreword.runtime.files.finding import files_of, texts_of
from foreword.runtime.files.guard import refuse_all_but_model, refuse_other_sort, refuse_unsafe_output
from foreword.runtime.files.inputs import (
    HEAD_BYTES,
    DamagedStream,
    can_reread,
    check_readable,
    head_of,
    plain_size,
    read_chunks,
)
from foreword.runtime.files.mapping import mapped, snapshot
from foreword.runtime.files.outputs import check_writable, replacing, writing, writing_plain
from foreword.runtime.files.paths import (
    COMPRESSED_SUFFIXES,
    STANDARD_STREAM,
    FilePath,
    display_name,
    is_stream,
    is_url,
    plain_suffix,
    size_and_time,
    temporary_folder,
)
from foreword.runtime.files.remote import content_hash, open_file, stamp
