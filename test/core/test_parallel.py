import threading

from grasp_models.parallel import in_threads, workers


def test_two_workers_run_two_jobs_at_once_and_keep_their_order():
    both = threading.Barrier(2, timeout=10)

    def meet(number):
        both.wait()
        return number

    with workers(2):
        assert list(in_threads(meet, [(1,), (2,)])) == [1, 2]
