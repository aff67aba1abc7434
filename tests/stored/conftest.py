import csv
import io

import pytest

PROGRAM = """
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
volatile int sink;
__attribute__((noipa)) void steady(void) { sink++; }
__attribute__((noipa)) void varying(void) { sink++; }
#ifdef EXTRA
__attribute__((noipa)) void extra(void) { sink++; }
#endif
int main(int argc, char **argv)
{
    for (int i = 0; i < 500; i++)
        steady();
    for (int i = atoi(argv[1]); i; i--)
        varying();
#ifdef EXTRA
    extra();
#endif
    if (argc > 2 && fork())
        wait(0);
    return 0;
}
"""


@pytest.fixture(scope="session")
def build(compile_c):
    return lambda *flags, **options: compile_c(PROGRAM, *flags, **options)


@pytest.fixture(scope="session")
def rows(taken):
    """The rows of a command's CSV."""
    def run(*arguments, **options):
        return list(csv.DictReader(io.StringIO(taken(*arguments, "--format", "csv", **options).stdout)))
    return run


@pytest.fixture(scope="session")
def store(taken, tmp_path_factory):
    def run(source, *options):
        path = tmp_path_factory.mktemp("stored") / "profile.taken"
        taken("profile", source, "--to", "taken", "-o", path, *options)
        return path
    return run
