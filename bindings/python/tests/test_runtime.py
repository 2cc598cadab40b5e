"""Signals, threads, forks, progress and random state."""

import multiprocessing
import os
import pickle
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import CFA, ESEM

import esemfit

pytestmark = pytest.mark.filterwarnings("ignore::esemfit.EsemWarning")

TIMEOUT_SECONDS = 120
# A bootstrap of this size outlasts every wait in this file unless it is cancelled.
LONG_REPLICATION_COUNT = 100_000


def wait_until_idle():
    """Wait for an interval in which this process uses almost no CPU time."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        cpu_time = time.process_time()
        time.sleep(0.3)
        if time.process_time() - cpu_time < 0.005:
            return
    pytest.fail("the cancelled task is still running")


def test_interrupt_from_thread_stops_long_run(data, cfa_fit):
    # The timer's thread can send the signal only if the run has released the GIL.
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    start_time = time.monotonic()
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            cfa_fit.bootstrap(replications=LONG_REPLICATION_COUNT, threads=1, progress=False)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous_handler)
    assert time.monotonic() - start_time < 5
    assert esemfit.fit(CFA, data).indices == cfa_fit.indices
    wait_until_idle()


def test_exception_in_progress_callback_stops_run(cfa_fit):
    def raise_error(task, done, total):
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        cfa_fit.bootstrap(replications=LONG_REPLICATION_COUNT, progress=raise_error)
    wait_until_idle()


def test_progress_is_reported(cfa_fit, capsys):
    updates = []
    cfa_fit.bootstrap(replications=20, progress=lambda *update: updates.append(update))
    assert updates[-1] == ("Resampling", 20, 20)
    cfa_fit.bootstrap(replications=20)
    assert capsys.readouterr().err == ""
    cfa_fit.bootstrap(replications=20, progress=True)
    assert f"Resampling [{'#' * 30}] 20/20" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_workers_fit_after_parent(data, esem_fit):
    with multiprocessing.get_context("fork").Pool(2) as pool:
        fits = pool.starmap_async(esemfit.fit, [(ESEM, data)] * 2).get(TIMEOUT_SECONDS)
    assert [fit.indices for fit in fits] == [esem_fit.indices] * 2


def test_concurrent_threads_agree(data, cfa_fit):
    with ThreadPoolExecutor(4) as executor:
        indices = list(executor.map(lambda _: esemfit.fit(CFA, data).indices, range(8)))
    assert indices == [cfa_fit.indices] * 8


def test_random_state_is_unchanged_and_unused(data, cfa_fit):
    def get_random_state():
        return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002

    initial_state = get_random_state()
    esemfit.fit(ESEM, data)
    cfa_fit.bootstrap(replications=20)
    rows = cfa_fit.simulate(n=10)
    assert get_random_state() == initial_state
    assert rows.equals(cfa_fit.simulate(n=10))
    assert not rows.equals(cfa_fit.simulate(n=10, seed=2))
