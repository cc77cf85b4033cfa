"""A simulated accelerometer on a machine whose shaft turns with the mains, and files as loggers write them."""

import numpy as np


def vibration(seed, rate, seconds, *, fault=0.0, running=True):
    """In g. A `fault` is a tone of that amplitude. Standing still, it gives only the sensor's white noise."""
    random, times = np.random.default_rng(seed), np.arange(round(rate * seconds)) / rate
    if not running:
        return 0.002 * random.standard_normal(len(times))
    tones = ((50, 0.5), (0.13 * rate, 0.1), (0.33 * rate, fault))
    waves = sum(size * np.sin(2 * np.pi * (hertz * times + random.random())) for hertz, size in tones)
    return waves + 0.05 * random.standard_normal(len(times))


def write_log(path, columns, header=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, np.column_stack(columns), "%.10g", ",", header=header, comments="")
    return path


def write_logs(folder, seeds, rate=2000, seconds=0.25, **sound):
    """Columns `x` and `y` without times, one file every 10 minutes. Only `y` is on the machine."""
    for seed in seeds:
        columns = vibration(seed, rate, seconds, running=False), 1 + vibration(seed, rate, seconds, **sound)
        write_log(folder / f"20260302_{seed // 6:02}{seed % 6}000.csv", columns, "x,y")
    return folder
