"""Load a Hugging Face model with transformers: from safetensors, with none of its own code, and quietly."""

import ctypes
import logging
import mmap
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import xxhash

from foreword.errors import ForewordError, require_extra
from foreword.runtime import hub
from foreword.runtime.files import FilePath, size_and_time

_WEIGHTS = "model*.safetensors"
_UNSHARDED_WEIGHTS = "model.safetensors"
_SHARD = re.compile(r"model-\d+-of-(\d+)\.safetensors")
_CONFIG_PATTERNS = ["*.json", "*.txt", "*.model", "*.jinja"]
_CHUNK_BYTES = 1 << 22
_USED_ONLY_IN_TRAINING = ("masked_spec_embed",)
_MEMORY_MAP = Path("/proc/self/maps")
_MAPPED_FILE = re.compile(rb"^(\w+)-(\w+) [^/\n]+/", re.MULTILINE)
_LARGE_BYTES = 1 << 18


@contextmanager
def quietly() -> Iterator[None]:
    """Keep the libraries' logs, warnings and progress bars from the user. They are the process's, so use one thread."""
    from huggingface_hub.utils import logging as hub_logging
    from transformers.utils import logging as transformers_logging

    logs: list[Any] = [hub_logging, transformers_logging]
    levels = [log.get_verbosity() for log in logs]
    bars: Any = transformers_logging  # its switch is the hub's too
    had_bars = bars.is_progress_bar_enabled()
    with warnings.catch_warnings(action="ignore"):
        try:
            for log in logs:
                log.set_verbosity(logging.CRITICAL)
            bars.disable_progress_bar()
            yield
        finally:
            for log, level in zip(logs, levels, strict=True):
                log.set_verbosity(level)
            if had_bars:
                bars.enable_progress_bar()


def copy_weights(network: Any) -> None:
    """Put a network's tensors, or a layer's, in memory of their own: they may be mapped from a file that can change.

    The mapping lasts until its last tensor goes. On Linux each one's pages are let go at once, so none is held twice.
    """
    import torch

    tensors = [tensor for tensor in (*network.parameters(), *network.buffers()) if tensor.is_cpu]
    is_large = any(tensor.nbytes >= _LARGE_BYTES for tensor in tensors)
    listed = _MAPPED_FILE.findall(_MEMORY_MAP.read_bytes()) if is_large and _MEMORY_MAP.exists() else []
    files = [(int(begin, 16), int(end, 16)) for begin, end in listed]
    with torch.inference_mode(False):
        for tensor in tensors:
            old = tensor.data
            tensor.data = old.clone()
            begin = old.data_ptr() + -old.data_ptr() % mmap.PAGESIZE
            size = (old.data_ptr() + old.nbytes - begin) // mmap.PAGESIZE * mmap.PAGESIZE
            if any(first <= begin < begin + size <= last for first, last in files):
                ctypes.CDLL(None).madvise(ctypes.c_void_p(begin), ctypes.c_size_t(size), mmap.MADV_DONTNEED)


def _missing_weights(folder: Path) -> list[str]:
    """The safetensors files, or shards, that `folder` lacks."""
    present = {path.name for path in folder.glob(_WEIGHTS)}
    counts = {found[1] for name in present if (found := _SHARD.fullmatch(name))}
    shards = {f"model-{at + 1:05}-of-{count}.safetensors" for count in counts for at in range(int(count))}
    return sorted(shards - present) if present else [_UNSHARDED_WEIGHTS]


class Pretrained:
    """A model that is named as `hf:NAME` or is a folder. Only its `config` is fetched until more is asked for."""

    def __init__(self, model: FilePath, *, extra: str, revision: str | None = None) -> None:
        """`extra` is the one that installs transformers and PyTorch. `revision` is a commit on the hub."""
        self.name = os.fspath(model)
        self._extra = extra
        if not (hub.is_named(model) or Path(model).is_dir()):
            raise ForewordError(f"there is no folder {self.name!r:.200}; name a model on the hub as hf:OWNER/MODEL")
        for module in ("torch", "transformers"):
            require_extra(extra, module, self.name)
        with quietly():
            self._folder = hub.model_file(model, hub.CONFIG, extra=extra, revision=revision).parent.absolute()
        self._given_revision = revision
        is_local = Path(hub.name_of(model)).is_dir()
        self.revision = None if is_local else self._folder.name  # the hub's cache names a folder for its commit
        self.canonical_name = os.fspath(self._folder) if is_local else hub.PREFIX + hub.name_of(model)
        self._fetched = False
        self._first_stamps = self._stamps() if is_local else None
        self.config = self._load("AutoConfig", "configuration")

    @property
    def folder(self) -> Path:
        self._fetch()
        return self._folder

    @cached_property
    def weights_hash(self) -> str:
        digest = xxhash.xxh3_128()
        for path in sorted(self.folder.glob(_WEIGHTS)):
            with path.open("rb") as file:
                while chunk := file.read(_CHUNK_BYTES):
                    digest.update(chunk)
        self._check_unchanged()
        return digest.hexdigest()

    def part(self, auto_class: str, what: str) -> Any:
        """What a class such as `AutoTokenizer` loads. `what` names it in a message."""
        self._fetch()
        return self._load(auto_class, what)

    def network(self, auto_class: str) -> Any:
        """What a class such as `AutoModelForCTC` loads: in float32, ready to run, and with no weight left random."""
        with self.loading(auto_class) as network:
            return network

    @contextmanager
    def loading(self, auto_class: str) -> Iterator[Any]:
        """`network`, whose weights are read only at the end of the block. Those that it drops need never be copied."""
        self._fetch()
        if not any(self._folder.glob(_WEIGHTS)):
            raise ForewordError(
                f"{self.name} has no model.safetensors, and other weights are pickles, which can run code; if you "
                "trust it, load it with transformers, call save_pretrained, and name that folder"
            )
        network, report = self._load(
            auto_class, "weights", config=self.config, use_safetensors=True, dtype="float32", output_loading_info=True
        )
        if missing := sorted(key for key in report["missing_keys"] if not key.endswith(_USED_ONLY_IN_TRAINING)):
            raise ForewordError(
                f"{self.name} lacks {len(missing):,} weights, such as {missing[0]}; name a model that was fine-tuned "
                f"as a {type(network).__name__}"
            )
        yield network.eval()
        copy_weights(network)
        self._check_unchanged()

    def _stamps(self) -> dict[str, tuple[int, int] | None]:
        return {path.name: size_and_time(path) for path in self._folder.glob(_WEIGHTS)}

    def _check_unchanged(self) -> None:
        """The weights that are run or hashed must be those that a folder held when it was opened."""
        if self._first_stamps not in (None, self._stamps()):
            raise ForewordError(f"the weights of {self.name} have changed since it was opened; load it again")

    def _fetch(self) -> None:
        """Download here, since transformers would ask a service on the hub to convert a model without safetensors."""
        if self.revision and not self._fetched:
            if not any(self._folder.glob(_WEIGHTS)):
                logging.getLogger("foreword").info(f"downloading {self.name}")
            with quietly():
                patterns = [*_CONFIG_PATTERNS, _WEIGHTS]
                self._folder = hub.model_folder(self.name, patterns, extra=self._extra, revision=self._given_revision)
                # With no network, that is whatever the cache has, as after `--tokenizer` or an interrupted download.
                for filename in _missing_weights(self._folder):
                    hub.fetch_if_present(self.name, filename, extra=self._extra, revision=self.revision)
            self._fetched = True

    def _load(self, auto_class: str, what: str, **options: Any) -> Any:
        with quietly():
            import transformers

            try:
                load = getattr(transformers, auto_class).from_pretrained
                return load(self._folder, local_files_only=True, trust_remote_code=False, **options)
            except MemoryError:
                raise
            except Exception as error:  # each file's reader raises classes of its own
                if "trust_remote_code" in str(error):
                    raise ForewordError(
                        f"{self.name} needs code of its own, which Foreword never runs; name a model of a type that "
                        "transformers has"
                    ) from None
                cause = " ".join(str(error).split()).partition(". ")[0]
                raise ForewordError(
                    f"cannot load the {what} of {self.name} ({cause:.200}); check that its files are all there and "
                    "whole, and that transformers is up to date"
                ) from None
