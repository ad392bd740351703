"""Time the fused engine against Brian2's C++ standalone mode: the same networks, open loop, in CPU time.

Every runner gets a fresh process on one core. The script fails if a speed target is missed, or if a runner's
firing rates or learning differ from those of standalone mode.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

TARGETS = {"standalone": 10, "tuned": 3}
REPEATS = 5
PLASTIC = "basal-ganglia"  # the circuit that learns, and that the tuned builds run
UNIFORM = """
static inline uint32_t _mix(uint32_t x) {
    x ^= x >> 16; x *= 0x21f0aaadU; x ^= x >> 15; x *= 0x735a2d97U; return x ^ (x >> 15);
}
constexpr uint32_t _salt(const char* s) { return *s ? *s + 31 * _salt(s + 1) : 0; }
static inline float _uniform(uint32_t cell, uint32_t stream) {
    constexpr uint32_t salt = _salt(__FILE__);
    const uint32_t key = _mix(_mix(brian::_array_clock_timestep[0]) + salt + stream);
    return ((int32_t)(_mix(key ^ _mix(cell)) >> 8) + 0.5f) * (1.0f / 16777216);
}
// The maths library's log and cos do not vectorise under Brian2's flags, and these series do.
static inline float _radius(float u) {
    uint32_t bits;
    __builtin_memcpy(&bits, &u, 4);
    const int power = (int32_t)(bits - 0x3F3504F3) >> 23;
    bits -= power << 23;
    __builtin_memcpy(&u, &bits, 4);
    const float s = (u - 1) / (u + 1), q = s * s;
    return __builtin_sqrtf(-2 * (power * 0.69314718f + 2 * s * (1 + q * (1.f/3 + q * (1.f/5 + q / 7)))));
}
static inline float _cosine(float u) {
    const float a = 3.14159265f * (u - 0.5f), q = a * a;
    return a * (1 + q * (-1.f/6 + q * (1.f/120 + q * (-1.f/5040 + q / 362880))));
}
"""
# Two ways to true Gaussian noise: a counter-based draw that lets the compiler vectorise the cells' loop, and
# a buffer that a vectorised loop refills.
GAUSSIAN = {
    "inlined": """
static inline float _fast_randn(int cell) {
    return _radius(_uniform(cell, 1)) * _cosine(_uniform(cell, 2));
}""",
    "buffered": """
static float _pool[1024];
static int _used = 1024;
__attribute__((noinline)) static void _refill() {
    static uint32_t round = 0;
    const uint32_t base = 1024 * round++;
    for (int k = 0; k < 1024; k++) _pool[k] = _radius(_uniform(base + k, 1)) * _cosine(_uniform(base + k, 2));
    _used = 0;
}
static inline float _fast_randn(int) { if (_used == 1024) _refill(); return _pool[_used++]; }""",
}


def basal_ganglia(size: int) -> tuple:
    """Return the circuit, driven through 1.2 s trials with a reward on every other one."""
    from crosslevel.circuits import get_circuit
    from crosslevel.tasks import get_task

    network = get_circuit("basal-ganglia").network(get_task("probabilistic-selection").display, size=size)
    tenth = "(timestep(t, 100*ms) % 12)"
    schedules = {
        "cue": f"rate = 60*Hz*int({tenth} >= 3 and (i // {16 * size} == 0 or i // {16 * size} == 7))",
        "feedback": f"rate = 200*Hz*int({tenth} >= 10)",
        "reward": "rate = 200*Hz*int(timestep(t, 100*ms) % 24 >= 22)",
    }
    return network, schedules


def wang(size: int) -> tuple:
    """Return the network of Wang (2002), driven through 1.2 s trials at 51.2% coherence."""
    from crosslevel.circuits import get_circuit
    from crosslevel.tasks import get_task

    network = get_circuit("prefrontal-wang").network(get_task("random-dots").display, size=size)
    on = "int(timestep(t, 100*ms) % 12 >= 5)"
    return network, {"selective": f"shown = {on}*(0.756 - 0.512*int(i >= N/2))", "motor": f"asked = {on}"}


# For each circuit: its network, simulated seconds, and the share by which each counted rate may differ.
CIRCUITS = {
    "basal-ganglia": (basal_ganglia, 60, {"gpi": 0.1, "d1": 0.3}),
    "prefrontal-wang": (wang, 12, {"selective": 0.2, "nonselective": 0.1, "inhibitory": 0.1}),
}


def build(circuit: str, size: int) -> tuple:
    """Return a network with its open-loop inputs, and its monitors."""
    import brian2 as b2

    make, _, counted = CIRCUITS[circuit]
    network, schedules = make(size)
    slow = b2.Clock(100 * b2.ms, name="trial_clock")
    for name, code in schedules.items():
        network[name].run_regularly(code, clock=slow)
    monitors = [b2.SpikeMonitor(network[name], record=False) for name in counted]
    network.add(monitors)
    return network, monitors


def summary(circuit: str, network, monitors, seconds: float) -> dict:
    """Return what shows that a runner simulated the same thing."""
    rates = {m.source.name: float(np.mean(m.count[:]) / seconds) for m in monitors}
    learned = {"learning": float(np.abs(network["cue_d1"].w[:] - 1).mean())} if circuit == PLASTIC else {}
    return rates | learned


def standalone(circuit: str, noise: str | None, size: int, seconds: float, folder: str) -> dict:
    """Time standalone mode as it comes or, with a `noise`, tuned."""
    import brian2 as b2
    from brian2.devices.cpp_standalone import CPPStandaloneCodeObject

    b2.set_device("cpp_standalone", build_on_run=False)
    b2.prefs.devices.cpp_standalone.extra_make_args_unix = []  # one compiler, as the runner has one core
    if noise:
        warnings.filterwarnings("ignore", "overflow encountered in cast")  # Brian2 compares with 1e50
        b2.prefs.core.default_float_dtype = np.float32
        b2.prefs.codegen.cpp.extra_compile_args_gcc += [
            "-flto",
            "-mprefer-vector-width=512",
            "-funroll-loops",
        ]
        b2.prefs.codegen.cpp.extra_link_args += ["-flto", "-O3", "-march=native", "-ffast-math"]
        uniform = "static inline float _fast_rand(int cell) { return _uniform(cell, 0); }"
        for name, code in (("randn", GAUSSIAN[noise]), ("rand", uniform)):
            implementations = b2.DEFAULT_FUNCTIONS[name].implementations
            implementations.add_implementation(CPPStandaloneCodeObject, UNIFORM + code, name=f"_fast_{name}")
    start = time.perf_counter()
    network, monitors = build(circuit, size)
    network.run(seconds * b2.second, namespace={})
    b2.device.build(directory=folder, run=False)
    ready, times = time.perf_counter() - start, []
    for _ in range(REPEATS):
        before = sum(os.times()[2:4])
        b2.device.run(directory=folder, with_output=False)
        # The simulation loop's own clock, unless other work has made that longer than the program's CPU time.
        times.append(min(b2.device._last_run_time, sum(os.times()[2:4]) - before or np.inf))
    return {"ready": ready, "run": min(times), **summary(circuit, network, monitors, seconds)}


def fused(circuit: str, size: int, seconds: float) -> dict:
    """Time the engine. Each repeat is a new subject, in the basal ganglia at a new dopamine level."""
    import brian2 as b2

    from crosslevel.circuits import Simulator
    from crosslevel.circuits.engine.compiler import compiled

    start = time.perf_counter()
    network, monitors = build(circuit, size)
    built = time.perf_counter() - start
    network.store()
    simulator = Simulator(network)
    simulator.run(0 * b2.ms)
    ready, times = time.perf_counter() - start, []
    for repeat in reversed(range(REPEATS)):
        network.restore()
        if circuit == PLASTIC:
            network["receptors"].release = 1 + 0.01 * repeat
        simulator.reseed(repeat)
        start = time.process_time()
        simulator.run(seconds * b2.second)
        times.append(time.process_time() - start)
    counts = {"built": built, "kernels": compiled.cache_info().misses}
    return {"ready": ready, "run": min(times), **counts, **summary(circuit, network, monitors, seconds)}


def compare(circuit: str, size: int, seconds: float) -> list[str]:
    """Print every runner's times, and return the failures."""
    results, tolerances, tuned = {}, CIRCUITS[circuit][2], list(GAUSSIAN) * (circuit == PLASTIC)
    with tempfile.TemporaryDirectory() as folder:
        for runner in ("standalone", *tuned, "fused, cold", "fused, cached"):
            options = {"circuit": circuit, "size": size, "seconds": seconds, "runner": runner}
            command = [sys.executable, __file__, *(f"--{name}={value}" for name, value in options.items())]
            environment = {**os.environ, "CROSSLEVEL_CACHE": folder}
            output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True)
            results[runner] = json.loads(output.stdout.splitlines()[-1])
    ours, reference = results["fused, cached"], results["standalone"]
    print(f"\n{circuit}, size={size}, {seconds:g} simulated seconds, best of {REPEATS}")
    shown = [*tolerances, *["learning"] * (circuit == PLASTIC)]
    print(f"{'runner':28}{'ms a second':>12}{'ratio':>8}{'ready (s)':>11}", *(f"{n:>12}" for n in shown))
    failures = []
    for runner, r in results.items():
        name = f"tuned standalone, {runner}" if runner in GAUSSIAN else runner
        times = f"{1000 * r['run'] / seconds:12.2f}{r['run'] / ours['run']:8.1f}{r['ready']:11.1f}"
        print(f"{name:28}{times}", *(f"{r[n]:12.3f}" for n in shown))
        if any(abs(r[n] / reference[n] - 1) > tolerance for n, tolerance in tolerances.items()):
            failures.append(f"{name} fired at other rates than standalone mode")
        if not r.get("learning", 1) > 0:
            failures.append(f"{name} learned nothing")
    print(f"The Brian2 network took {ours['built']:.1f} s of the engine's time to get ready.")
    print(f"{REPEATS} subjects used {ours['kernels']} compiled kernel.")
    rivals = [("standalone", reference["run"]), *(("tuned", results[noise]["run"]) for noise in tuned)]
    failures += [f"under {TARGETS[n]}x {n}" for n, run in rivals if run < TARGETS[n] * ours["run"]]
    failures += ["a new subject compiled a new kernel"] * (ours["kernels"] > 1)
    return [f"{circuit}: {failure}" for failure in failures]


def main() -> None:
    """Compare all runners, or be one of them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--circuit", choices=CIRCUITS, help="by default, each in turn")
    parser.add_argument("--size", type=int, default=1, help="multiplies the cells in every pool")
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--runner", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    circuit, size, seconds = arguments.circuit, arguments.size, arguments.seconds
    if not arguments.runner:
        chosen = [circuit] if circuit else CIRCUITS
        sys.exit("; ".join(f for c in chosen for f in compare(c, size, seconds or CIRCUITS[c][1])) or 0)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    if arguments.runner.startswith("fused"):
        result = fused(circuit, size, seconds)
    else:
        noise = arguments.runner if arguments.runner in GAUSSIAN else None
        folder = Path(os.environ["CROSSLEVEL_CACHE"]) / arguments.runner
        result = standalone(circuit, noise, size, seconds, str(folder))
    print(json.dumps(result))


if __name__ == "__main__":
    main()
