"""What the lessons say of CUDA, tried on it. Without a GPU, these are reported as skipped.

They use unittest, so that `make test-gpu` needs nothing beyond torch and NumPy.
"""

import os
import subprocess
import sys
import unittest
from unittest.mock import patch

import torch

from checks import benchmark, explain, verify
from checks.catalog import built_in
from checks.lessons.waiting.timings import WAITS
from checks.pitfalls.rule import all_rules
from checks.runner.real_synchronization import DETECTOR_ERROR_TEXT
from checks.runtime.gpu import sync_debug_mode
from checks.timing import measure
from checks.timing.device import synchronizing_clock
from tests.gpu.tables import (
    ILLEGAL,
    LEGAL,
    NOT_WAITING,
    RAISING,
    UNCONFIRMED,
    WAITING,
    names_for_lines,
)

POISONED = """
import contextlib, torch, checks
with contextlib.suppress(RuntimeError):
    torch.ones(2, device="cuda")[torch.tensor([7], device="cuda")].sum().item()
verdict = checks.verify("last_column", lambda x: x[:, -1])
print(verdict.status, verdict.message, checks.benchmark({"copy": torch.clone}, torch.ones, [9]))
"""


def waits(work):
    try:
        with sync_debug_mode("error"):
            work()
    except RuntimeError as error:
        if DETECTOR_ERROR_TEXT not in str(error):
            raise
        return True
    return False


def outcome_on_cuda(line):
    x = torch.rand(3, 4, device="cuda")
    names = names_for_lines(x, x > 0.5)
    try:
        return "synchronizes" if waits(lambda: exec(line, names)) else "does not synchronize"
    except RuntimeError as error:
        if not any(word in str(error) for word in ("device", "cpu")):
            raise
        return "raises"


def masked_mean(x, mask):
    print(x)
    return torch.where(mask, x, 0).sum(1) / mask.sum(1).clamp(min=1)


@unittest.skipUnless(torch.cuda.is_available(), "no CUDA device")
class OnCuda(unittest.TestCase):
    def setUp(self):
        self.enterContext(patch.dict(os.environ, CHECKS_QUICK="0", CHECKS_DEVICE=""))

    def test_cuda_is_used_when_present(self):
        seen = set()
        ways = {"copy": lambda x: seen.add(x.device.type) or x.clone()}
        timings = benchmark(ways, torch.ones, [2**20])
        assert seen == {"cuda"} and timings.device.startswith("CUDA")
        assert timings.measurements[0].peak_bytes >= 4 * 2**20

    def test_every_race_agrees_and_peaks_below_2_gb(self):
        # Weighing each candidate would reset the peak.
        self.enterContext(patch.object(measure, "peak_bytes", lambda *_: 0))
        self.enterContext(patch.object(measure, "SECONDS_PER_CANDIDATE", 0))
        for name, spec in (
            each for lesson in built_in().lessons for each in lesson.benchmarks.items()
        ):
            with self.subTest(name):
                torch.cuda.reset_peak_memory_stats()
                before, timings = torch.cuda.memory_allocated(), benchmark(*spec)
                peak = torch.cuda.max_memory_allocated() - before
                print(f"{name} peaks at {peak / 1e9:.2f} GB")
                assert timings.device.startswith("CUDA") and peak <= 2e9
                assert len(timings.ranking()) == len(spec.candidates)

    def test_the_clock_is_read_only_when_the_queue_is_empty(self):
        x, finished = torch.rand(4096, 4096, device="cuda"), torch.cuda.Event()
        for _ in range(20):
            x @ x
        finished.record()
        synchronizing_clock(torch.device("cuda"))()
        assert finished.query()

    def test_a_size_that_does_not_fit_is_skipped(self):
        timings = benchmark(
            {"copy": torch.clone}, lambda n, device: torch.ones(n, device=device), [9, 2**42]
        )
        assert len(timings.measurements) == 1 and "out of memory" in timings.notes[0]

    def test_the_deterministic_switch_makes_a_gathers_gradient_repeat(self):
        table = torch.zeros(4, device="cuda", requires_grad=True)
        index = torch.randint(4, (200_000,), device="cuda")
        noise = torch.randn(200_000, device="cuda")
        self.addCleanup(torch.use_deterministic_algorithms, False)
        torch.use_deterministic_algorithms(True)
        runs = [torch.autograd.grad(table.gather(0, index), table, noise)[0] for _ in range(20)]
        assert len(torch.stack(runs).unique(dim=0)) == 1

    def test_the_candidates_wait_as_their_names_say(self):
        inputs = WAITS.make_inputs(8, torch.device("cuda"))
        waiting = {name for name, way in WAITS.candidates.items() if waits(lambda: way(*inputs))}  # noqa: B023
        assert waiting == WAITS.candidates.keys() - {"never synchronizes"}

    def test_the_checker_is_right_about_each_line(self):
        tables = {"synchronizes": WAITING, "does not synchronize": NOT_WAITING, "raises": RAISING}
        for expected, lines in tables.items():
            for line in lines:
                with self.subTest(line):
                    self.assertEqual(outcome_on_cuda(line), expected)

    def test_torchs_detector_fails_each_unconfirmed_line_that_synchronizes(self):
        expected = {"synchronizes": ("allowed calls",), "raises": ("device",)}
        for line in UNCONFIRMED:

            def answer(x, mask, line=line):
                exec(line, names_for_lines(x, mask))
                return masked_mean(x, mask)

            with self.subTest(line):
                outcome = outcome_on_cuda(line)
                print(f"{line} {outcome}")
                self.assertEqual(verify("masked_mean", answer).broken, expected.get(outcome, ()))

    def test_torchs_detector_passes_a_correct_answer_and_is_restored(self):
        with sync_debug_mode("warn"):
            verdict = verify("masked_mean", masked_mean)
            assert torch.cuda.get_sync_debug_mode() == 1
        assert verdict.passed and "CPU was" not in verdict.message

    def test_the_checker_is_right_about_what_is_legal(self):
        for name, answer in (LEGAL | ILLEGAL).items():
            with self.subTest(name):
                verdict = verify("last_column", answer)
                try:
                    works = answer(torch.rand(3, 4, device="cuda")).is_cuda
                except RuntimeError:
                    works = False
                assert (
                    works == verdict.passed == (name in LEGAL) and "CPU was" not in verdict.message
                )

    def test_the_rules_that_need_a_gpu_fire_on_their_examples(self):
        for rule in (rule for rule in all_rules() if "cuda" in rule.example):
            assert [finding.rule for finding in explain(rule.example).findings] == [rule.name]

    def test_tf32_and_autocast_do_not_sway_a_check(self):
        def by_product(values, ids, size):
            return torch.nn.functional.one_hot(ids, size).T.to(values) @ values

        self.addCleanup(torch.set_float32_matmul_precision, "highest")
        torch.set_float32_matmul_precision("high")
        with torch.autocast("cuda"):
            assert verify("segment_sum", by_product).passed

    def test_a_poisoned_gpu_gets_a_line_and_the_cpu_goes_on(self):
        said = subprocess.run([sys.executable, "-c", POISONED], capture_output=True, text=True)
        assert "passed" in said.stdout and said.stdout.count("restart the kernel") == 2, said
