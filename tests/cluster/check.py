"""Runs programs that were built with --mpi on this machine.

    SACCADE=target/debug/saccade SACCADE_TEST_MPIRUN='mpirun -n' python tests/cluster/check.py

MPICC names the MPI. With SACCADE_TEST_ALL=1 it also sends a message of more than 2^31 bytes, in 9 GB of memory.
"""

import os
import re
import shlex
import signal
import subprocess
import tempfile
import unittest
from functools import cache
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
SACCADE = Path(os.environ["SACCADE"]).resolve()
LAUNCHER = shlex.split(os.environ["SACCADE_TEST_MPIRUN"])
PROGRAMS = tempfile.TemporaryDirectory()
PATIENCE = 120


@cache
def built(name, *flags):
    program = Path(PROGRAMS.name, name + "".join(flags))
    subprocess.run([SACCADE, "build", "--verify", *flags, HERE / f"{name}.sac", "-o", program], check=True)
    return program


def counts(done, name):
    return [int(count) for count in re.findall(rf"\b{name}=(\d+)", done.stderr)]


def grid(side):
    rows, columns = np.indices((side, side))
    return rows % 100 * 0.5 + columns % 7


def relaxed(a):
    a = a.astype(float)
    for _ in range(4):
        a[1:-1, 1:-1] = 0.25 * (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])
    return a


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def launch(self, processes, program, *arguments, limit="", stdin="", status=0, **settings):
        """No processes means one, without the launcher. `limit` is a shell's command that comes first in each."""
        command = [program, *map(str, arguments)]
        if limit:
            command = ["sh", "-c", f'{limit}; exec "$@"', "sh", *command]
        if processes:
            command = [*LAUNCHER, str(processes), *command]
        env = os.environ | {"SAC_PARALLEL": "1", "SACCADE_STATS": "1"} | settings
        done = subprocess.run(
            command, cwd=self.folder, env=env, input=stdin, capture_output=True, text=True, timeout=PATIENCE
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done


class Kinds(Case):
    def test_the_bits_do_not_depend_on_processes_threads_or_cutting(self):
        program = built("kinds", "--mpi")
        for side in 4, 37, 420:
            alone = self.launch(0, program, "all", side).stdout
            for processes, threads, eager in (2, "2", "0"), (3, "1", "1"), (6, "1", "1"):
                with self.subTest(side=side, processes=processes):
                    done = self.launch(processes, program, "all", side, SAC_PARALLEL=threads, SACCADE_EAGER=eager)
                    self.assertEqual(done.stdout, alone)
                    self.assertEqual(counts(done, "live_at_exit"), [0] * processes)

    def test_the_results_are_those_of_a_plain_build(self):
        plain, cut = self.launch(0, built("kinds"), "all", 420), self.launch(3, built("kinds", "--mpi"), "all", 420)
        sums = [[float(line.split()[0]) for line in done.stdout.splitlines()] for done in (plain, cut)]
        np.testing.assert_allclose(sums[1], sums[0], rtol=1e-12)

    def test_each_process_holds_its_part_and_sends_little(self):
        side, row = 1000, 8000
        # The most that one of four processes may send, in rows. A fold's results take about three.
        limits = {
            "stencil": 2 * 7 + 5,
            "periodic": 4 * 12 + 5,
            "planes": 3 * 2 * 5 + 5,
            "converging": 2 * 6 + 10,
            "multigrid": 100,
            "product": 3 * 250 + 5,
            "pairs": 3 * 250 + 5,
            "nearest": 10,
            "columns": 50,
            "filtered": 10,
            "guarded": 50,
            "gram": 60,
            "transposed": 3 * 250 / 4 + 10,
            "histogram": 20,
            "running": 5,
        }
        for kind, rows in limits.items():
            with self.subTest(kind):
                [alone] = counts(self.launch(0, built("kinds"), kind, side), "peak_bytes")
                done = self.launch(4, built("kinds", "--mpi"), kind, side)
                self.assertLess(max(counts(done, "peak_bytes")), 0.4 * alone)
                self.assertEqual(len(re.findall(r" bytes_sent=\d+$", done.stderr, re.M)), 4)
                self.assertLess(max(counts(done, "bytes_sent")), rows * row)


class Effects(Case):
    def run_on(self, processes, *arguments, **settings):
        return self.launch(processes, built("effects", "--mpi"), *arguments, **settings)

    def test_the_error_is_that_of_a_single_process(self):
        # The last process fails in the first loop, and the first would in the second.
        for wrong_index, zero_divisor in (590, 3), (250, 3), (600, 599), (600, 0):
            arguments = "faults", 600, wrong_index, zero_divisor
            alone = self.launch(0, built("effects"), *arguments, status=1)
            done = self.run_on(3, *arguments, status=1)
            self.assertRegex(alone.stderr, r"effects.sac:\d+:\d+: error")
            self.assertEqual(done.stdout, "before\n")
            self.assertIn(alone.stderr, done.stderr)
            self.assertEqual(done.stderr.count(": error"), 1)

    def test_an_error_stops_processes_that_exchange_nothing(self):
        self.assertEqual(self.run_on(3, "unheard", 600, status=1).stderr.count(": error"), 1)

    def test_input_reaches_all_and_output_happens_once(self):
        done = self.run_on(3, "once", 100, stdin="3\n" * 100, SACCADE_EAGER="1")
        self.assertEqual(done.stdout, "0 30000\n")
        self.assertEqual((self.folder / "log.txt").read_text(), "300\nran\n")

    def test_files_of_any_type_and_order_are_read(self):
        a = grid(301)
        for stored, is_read_in_parts in (a, True), (a.astype(">f4"), True), (np.asfortranarray(a), False):
            np.save(self.folder / "grid.npy", stored)
            done = self.run_on(3, "read", 0)
            np.testing.assert_array_equal(np.load(self.folder / "relaxed.npy"), relaxed(a))
            self.assertEqual(max(counts(done, "bytes_sent")) < a.nbytes / 3, is_read_in_parts)

    def test_an_array_may_be_larger_than_each_process(self):
        side, kibibytes = 12_000, 1_100_000
        self.assertGreater(8 * side * side, 1024 * kibibytes)
        self.run_on(4, "write", side, limit=f"ulimit -v {kibibytes}")
        self.run_on(4, "read", 0, limit=f"ulimit -v {kibibytes}")
        result = np.load(self.folder / "relaxed.npy", mmap_mode="r")
        # The grid repeats every 100 rows, so the rows where two parts meet are like those near the top.
        expected = relaxed(grid(300))[90:110, :200]
        for border in 3000, 6000, 9000:
            np.testing.assert_array_equal(result[border - 10 : border + 10, :200], expected)

    def test_a_failed_write_leaves_the_old_file(self):
        (self.folder / "grid.npy").write_text("old")
        # Only the last process writes past this many blocks of 512 bytes. MPI's own files are smaller.
        done = self.run_on(3, "write", 4500, limit="trap '' XFSZ; ulimit -f 280000", status=1)
        self.assertEqual(done.stderr.count('error: cannot write "grid.npy": File too large'), 1)
        self.assertEqual({path.name: path.read_text() for path in self.folder.iterdir()}, {"grid.npy": "old"})

    def test_a_killed_process_ends_the_job_and_leaves_whole_files(self):
        wrapper = ["sh", "-c", 'echo $$ >> processes; exec "$@"', "sh", built("effects", "--mpi")]
        command = [*LAUNCHER, "3", *wrapper, "endless", "1000"]
        with subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as job:
            self.assertEqual(job.stdout.readline(), b"written\n")
            os.kill(int((self.folder / "processes").read_text().split()[-1]), signal.SIGKILL)
            job.communicate(timeout=PATIENCE)
        self.assertNotEqual(job.returncode, 0)
        np.testing.assert_array_equal(np.load(self.folder / "grid.npy")[:, 0], grid(1000)[:, 0])

    @unittest.skipUnless(os.environ.get("SACCADE_TEST_ALL"), "it needs 9 GB")
    def test_a_message_may_have_more_than_2_to_the_31_bytes(self):
        half = 2100
        done = self.run_on(2, "reversed", half)
        self.assertEqual(int(done.stdout), sum(row % 5 for row in range(2 * half)) * 4096 * sum(range(256)))
        self.assertGreater(min(counts(done, "bytes_sent")), 2**31)


if __name__ == "__main__":
    unittest.main()
