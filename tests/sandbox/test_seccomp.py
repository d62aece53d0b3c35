import os
import resource
import signal
import socket
import weakref

import pytest

from crossvet.sandbox import seccomp
from crossvet.sandbox.syscalls import ARCHITECTURES, NUMBERS

ALLOW = 0x7FFF0000


def verdict(program, words):
    """Runs the filter as the kernel would. `words` maps an offset to its value."""
    position = held = 0
    while True:
        operation, if_true, if_false, operand = program[position]
        position += 1
        if operation == 0x06:
            return operand
        if operation == 0x20:
            held = words.get(operand, 0)
        elif operation == 0x54:
            held &= operand
        else:
            holds = {0x15: held == operand, 0x35: held >= operand, 0x45: held & operand}[operation]
            position += if_true if holds else if_false


@pytest.mark.parametrize("machine", ARCHITECTURES)
def test_only_listed_calls_are_allowed(machine):
    column, audit_value = ARCHITECTURES[machine]
    program = seccomp.program(machine, may_execute=False)
    numbers = [*range(1024), *range(0x40000000, 0x40000400), 2**32 - 1]
    allowed = {number for number in numbers if verdict(program, {0: number, 4: audit_value}) == ALLOW}
    # With all their arguments 0, these are refused.
    refused = ("clone", "clone3", "ioctl", "execve", "socketpair")
    listed = {own[column] for name, own in NUMBERS.items() if name not in refused}
    assert allowed == listed - {None}
    assert verdict(program, {0: 0, 4: 3}) == 0x80000000
    assert all(0 <= jump < 256 for step in program for jump in step[1:3])


@pytest.mark.parametrize("machine", ARCHITECTURES)
@pytest.mark.parametrize(
    ("name", "arguments", "is_allowed"),
    [
        ("socketpair", [socket.AF_UNIX, socket.SOCK_STREAM], True),
        (
            "socketpair",
            [socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_CLOEXEC | socket.SOCK_NONBLOCK],
            True,
        ),
        ("socketpair", [socket.AF_UNIX, socket.SOCK_DGRAM], False),
        ("socketpair", [socket.AF_UNIX, socket.SOCK_RAW], False),
        ("socketpair", [socket.AF_UNIX, socket.SOCK_SEQPACKET], False),
        ("socketpair", [socket.AF_INET, socket.SOCK_STREAM], False),
        ("sendto", [4, 1, 1, socket.MSG_DONTWAIT, 0], True),
        ("sendto", [4, 1, 1, 0, 1], False),
        ("sendto", [4, 1, 1, 0, 1 << 32], False),
        ("sendto", [4, 1, 1, socket.MSG_OOB, 0], False),
        ("recvfrom", [4, 1, 1, 0], True),
        ("recvfrom", [4, 1, 1, socket.MSG_OOB], False),
        ("prlimit64", [0, 0, 0, 1], True),
        ("prlimit64", [0, 0, 1 << 32], False),
    ],
)
def test_some_calls_are_allowed_only_with_some_arguments(machine, name, arguments, is_allowed):
    column, audit_value = ARCHITECTURES[machine]
    words = {0: NUMBERS[name][column], 4: audit_value}
    for index, argument in enumerate(arguments):
        words[20 + 8 * index], words[16 + 8 * index] = divmod(argument, 1 << 32)
    assert (verdict(seccomp.program(machine, may_execute=False), words) == ALLOW) == is_allowed


@pytest.mark.parametrize("machine", ARCHITECTURES)
@pytest.mark.parametrize(
    ("name", "arguments", "alone", "with_children"),
    [
        ("clone", [0x1200000 | signal.SIGCHLD], False, True),
        ("clone", [0x1200000 | signal.SIGKILL], False, False),
        ("clone", [0x10000000 | signal.SIGCHLD], False, False),
        ("clone", [0x10000], True, True),
        ("openat", [0, 1, os.O_WRONLY | os.O_TRUNC], True, True),
        ("openat", [0, 1, os.O_RDONLY | os.O_TRUNC], False, False),
        ("prlimit64", [0, resource.RLIMIT_STACK, 1], True, True),
        ("prlimit64", [0, resource.RLIMIT_CPU, 1 << 32], False, False),
        ("prlimit64", [7, resource.RLIMIT_STACK, 1], False, False),
    ],
)
def test_what_a_command_may_do_besides(machine, name, arguments, alone, with_children):
    column, audit_value = ARCHITECTURES[machine]
    words = {0: NUMBERS[name][column], 4: audit_value}
    for index, argument in enumerate(arguments):
        words[20 + 8 * index], words[16 + 8 * index] = divmod(argument, 1 << 32)
    programs = [
        seccomp.program(machine, may_fork, may_write=True, may_fork=may_fork) for may_fork in (False, True)
    ]
    assert [verdict(program, words) == ALLOW for program in programs] == [alone, with_children]
    assert all(0 <= jump < 256 for program in programs for step in program for jump in step[1:3])


def test_the_code_lives_as_long_as_the_means_to_install_it():
    built = seccomp.Filter(may_execute=False)
    code, enter = weakref.ref(built._code), built.enter
    del built
    assert enter
    assert code() is not None
