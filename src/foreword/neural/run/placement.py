"""Where a network scores text. PyTorch takes seconds to import, so only a large job looks for a GPU."""

import re
import threading
from typing import TYPE_CHECKING

from foreword.errors import ForewordError, require_extra
from foreword.neural.cpu.network import CpuNetwork, in_floats
from foreword.neural.run.runner import Runner
from foreword.store import Bundle

if TYPE_CHECKING:
    from foreword.neural.network import Network

LARGE_JOB = 2e12  # weights times tokens: about half a minute on two cores


def checked_device(name: str | None) -> str | None:
    if name is None:
        return None
    if not isinstance(name, str):
        raise ForewordError(f"--device is {name!r}; it must be a string: cpu, cuda or cuda:N")
    if not re.fullmatch(r"cpu|cuda(:\d{1,3})?", name.lower()):
        raise ForewordError(f"--device is {name!r}; it must be cpu, cuda or cuda:N")
    return name.lower()


def if_present(device: str | None) -> str | None:
    """The device that a pickle names, or None for the default if this machine has no such GPU."""
    device = checked_device(device)
    if device is None or device == "cpu":
        return device
    try:
        import torch
    except (ImportError, OSError):  # missing, or installed without a library that it needs
        return None
    return (
        device if torch.cuda.is_available() and (torch.device(device).index or 0) < torch.cuda.device_count() else None
    )


class Placement:
    def __init__(self, weights: Bundle, words: int, device: str | None) -> None:
        self.cpu = CpuNetwork(weights, words)
        self._weights = weights
        self._words = words
        self._device = checked_device(device)
        self._runner: Runner = self.cpu
        self._undecided = device is None
        self._work = 0
        self._deciding = threading.Lock()
        if self._device not in (None, "cpu"):
            self._move_to_gpu()

    def runner_for(self, tokens: int) -> Runner:
        """The runner for that many more tokens."""
        with self._deciding:
            if self._undecided:
                self._work += tokens * sum(array.size for array in self._weights.arrays.values())
                self._undecided = self._work < LARGE_JOB
                if not self._undecided and if_present("cuda"):
                    self._move_to_gpu()
        return self._runner

    def _move_to_gpu(self) -> None:
        network = self.torch_network("a GPU")
        from foreword.neural.run.on_torch import TorchRunner

        self._runner = TorchRunner(network)

    def torch_network(self, purpose: str) -> "Network":
        """A copy in PyTorch, on the device that was named or else on any GPU. `purpose` is for a message."""
        require_extra("neural", "torch", purpose)
        try:
            import torch
        except (ImportError, OSError) as error:
            raise ForewordError(f"{purpose} needs torch, which fails to import ({error}); install it again") from error
        from foreword.neural import devices
        from foreword.neural.network import Network

        # In a caller's inference mode, the copy could never have gradients.
        with devices.running(devices.SCORING_ADVICE), torch.inference_mode(False):
            return Network.unpack(in_floats(self._weights), self._words).to(devices.choose_device(self._device)).eval()
