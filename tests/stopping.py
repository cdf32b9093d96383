"""Stops a command for real, in a process of its own, at a chosen change to the file system."""

import itertools
import multiprocessing
import os
import signal
import sys

import pytest
import torch

needs_unix = pytest.mark.skipif(sys.platform == "win32", reason="needs Unix signals and limits")
_CHANGES = {"os.rename", "os.mkdir", "os.remove", "os.rmdir"}


def _command(arguments, threads, folder, fault, prepare, counter):
    from landform.cli import main

    torch.set_num_threads(threads)
    if prepare:
        prepare()
    changes = itertools.count(1)

    def watch(event, details):
        writes = event in _CHANGES or (event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR))
        if writes and (str(details[0]).startswith(folder) or (event == "os.remove" and details[1] >= 0)):
            counter.value = next(changes)
            if fault and counter.value == fault[1]:
                fault[0]()

    sys.addaudithook(watch)
    sys.argv = ["landform", *map(str, arguments)]
    main()


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def interrupt():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.raise_signal(signal.SIGINT)


def fill_the_disk():
    """From here on, no file grows past 2 kB."""
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))


def run_apart(arguments, folder, fault=None, prepare=None):
    """The exit status, and the count of its changes in `folder`. `fault` is a function and the change it comes at."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["landform.workflows.demo", "landform.workflows.compare", "torch._dynamo", "timm"])
    counter = context.RawValue("i", 0)
    process = context.Process(
        target=_command, args=(arguments, torch.get_num_threads(), str(folder), fault, prepare, counter)
    )
    process.start()
    process.join(300)
    return process.exitcode, counter.value
