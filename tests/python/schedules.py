"""Small schedules, which the simulator runs in no time."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

STEPS = """\
param rows = 8 in 4, 8
mo, mi = split(m, rows)
bind(mo, blockIdx.x)
bind(mi, threadIdx.y)
bind(n, threadIdx.x)
"""


def small(formula: str = "A @ B", further: str = "", m: str = "5 dynamic", a: str = "") -> str:
    return (
        f"tensor A[m, k] f32 {a}\ntensor B[n, k] f32 constant\ntensor C[m, n] f32\n{further}\n"
        f"compute C = {formula}\nsize m = {m}\nsize n = 24\nsize k = 16\n{STEPS}"
    )
