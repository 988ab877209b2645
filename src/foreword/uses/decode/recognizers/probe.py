"""A sound with the spectrum and the rhythm of speech, on which a recogniser is run as it is loaded."""

import numpy as np

from foreword.runtime.arrays import Floats

_BURSTS = 20
_BURST_SECONDS = 0.1
_PITCH_HERTZ = (95, 230)
_FORMANT_HERTZ = (200, 4000)
_BANDWIDTH_HERTZ = 120
_LOUDNESS = 0.1  # the root mean square
_NOISE = 0.001


def babble(rate: int) -> Floats:
    """Always the same two seconds: bursts of a buzz or a hiss, each through three formants."""
    random = np.random.RandomState(0)  # whose numbers never change with NumPy's version
    size = round(_BURST_SECONDS * rate)
    hertz = np.fft.rfftfreq(size, 1 / rate)
    bursts = []
    for at in range(_BURSTS):
        period = round(rate / random.uniform(*_PITCH_HERTZ))
        source = np.sqrt(period) * (np.arange(size) % period == 0) if at % 3 else random.normal(size=size)
        formants = np.sort(random.uniform(*_FORMANT_HERTZ, 3))
        resonances = 1 / (1 + ((hertz[:, None] - formants) / _BANDWIDTH_HERTZ) ** 2)
        burst = np.fft.irfft(np.fft.rfft(source) * (resonances @ [1, 1 / 2, 1 / 3]), size)
        bursts.append(burst * np.hanning(size) * random.uniform() ** 2)
    sound = np.concatenate(bursts)
    samples: Floats = (sound * _LOUDNESS / sound.std() + random.normal(0, _NOISE, len(sound))).astype(np.float32)
    return samples
