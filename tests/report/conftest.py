"""Recordings and readers for the tests of report, info and dump."""
import csv
import io
import json
import pathlib
import subprocess

import pytest

SHOP = pathlib.Path(__file__).parent / "programs/shop.c"
BARE = """
static volatile int sum;
__attribute__((noinline)) void step(int i) { if (i % 3) sum += i; }
void _start(void)
{
    for (int i = 0; i < 900; i++) step(i);
    __asm__ volatile("syscall" : : "a"(60), "D"(0));
}
"""


@pytest.fixture(scope="session")
def shop(record):
    return record(SHOP, flags=["-O2", "-pthread"])


@pytest.fixture(scope="session")
def shop_on_cpus(record, shop):
    return record(shop.binary, options=["--cpus", "2", "--cycles"])


@pytest.fixture(scope="session")
def build_bare(compile_c):
    """Builds a program without libraries."""
    def run(*flags, name="bare"):
        return compile_c(BARE, "-nostdlib", "-static", "-Wl,--build-id", *flags, name=name)
    return run


@pytest.fixture(scope="session")
def bare(record, build_bare):
    return record(build_bare())


@pytest.fixture(scope="session")
def report(taken):
    def run(*arguments, **options):
        printed = taken("report", *arguments, "--format", "csv", **options).stdout
        return list(csv.DictReader(io.StringIO(printed)))
    return run


@pytest.fixture(scope="session")
def info(taken):
    def run(*arguments, **options):
        return json.loads(taken("info", *arguments, "--format", "json", **options).stdout)
    return run


@pytest.fixture(scope="session")
def binutils():
    def run(tool, *arguments):
        command = [f"x86_64-linux-gnu-{tool}", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return run
