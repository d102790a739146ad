"""The native half of the thread pool: handing out work items, spinning and sleeping.

Each thread has a seat, and starts on its own share of the items, so that from call to call it meets the same data
in its cache. When that share is empty it takes from the others'. The caller works too, in seat 0, and waits only
for threads that have begun: one that is asleep or descheduled costs nothing.
"""

from dataclasses import dataclass

from gemm.ir import I32, I64, PTR, VOID, Function, Module, Target, Value

# A job is an array of 64-bit slots: these, then the kernel's arguments. Its items run from `first_item` up to `items`.
JOB_HEADER = ("function", "items", "threads", "scratch_stride", "first_item")

# Byte offsets in a seat. Words that different threads write are 128 bytes apart, the longest cache line.
SEAT_BYTES = 512
_STATE, _JOB, _SCRATCH, _ASLEEP = 0, 8, 16, 24
_NEXT, _END = 128, 136
MUTEX, CONDITION = 256, 384
# Seat 0 never sleeps, and holds these functions' addresses instead: the JIT's loader aborts on outside symbols.
LIBC_TABLE = MUTEX
LIBC_FUNCTIONS = (
    "pthread_mutex_lock", "pthread_mutex_unlock", "pthread_cond_wait", "pthread_cond_signal", "sched_yield",
)  # fmt: skip
_IDLE, _OFFERED, _WORKING = 0, 1, 2
_SPINS = 8192  # 0.1 to 0.4 ms, which bridges the Python between one op and the next
_CLAIMS_PER_THREAD = 64  # more, smaller claims would only add atomic operations


@dataclass(frozen=True)
class PoolSpec:
    """`launch(seats, job, scratch)` runs a job to its end; `serve(seats, index)` is a pool thread's whole life."""

    target: Target

    def build(self) -> Module:
        module = Module(self.target)
        _drain(module.function("drain", [PTR, PTR, PTR, I64]))
        _launch(module.function("launch", [PTR, PTR, PTR], public=True))
        _serve(module.function("serve", [PTR, I64], public=True))
        return module


def _header(job: Value, name: str) -> Value:
    return (job + 8 * JOB_HEADER.index(name)).load(PTR if name == "function" else I64)


def _run(job: Value, scratch: Value, *items_and_resumed: Value) -> None:
    job.f.call(VOID, _header(job, "function"), job + 8 * len(JOB_HEADER), scratch, *items_and_resumed)


def _libc(seats: Value, name: str, *arguments: Value) -> None:
    function = (seats + LIBC_TABLE + 8 * LIBC_FUNCTIONS.index(name)).load(PTR)
    seats.f.call(I32, function, *arguments)


def _read(word: Value) -> Value:
    return word.f.emit(I64, f"load atomic i64, {word} seq_cst, align 8")


def _set(word: Value, number: int, ordering: str = "seq_cst") -> None:
    word.f.write(f"store atomic i64 {number}, {word} {ordering}, align 8")


def _change(word: Value, old: int, new: int) -> Value:
    """Whether the word held `old`, and now holds `new`."""
    outcome = word.f.emit(I64, f"cmpxchg {word}, i64 {old}, i64 {new} seq_cst seq_cst")
    return word.f.emit(I64, f"extractvalue {{i64, i1}} {outcome.text}, 0").eq(old)


def _pause(f: Function) -> None:
    f.assembly(VOID, {"x86_64": "pause", "aarch64": "isb"}.get(f.target.arch, ""), "")


def _drain(f: Function) -> None:
    seats, job, scratch, own = f.parameters
    threads = _header(job, "threads")
    claim = (_header(job, "items") - _header(job, "first_item")) // (threads * _CLAIMS_PER_THREAD) + 1
    resumed = f.stack(8)
    resumed.store(f.integer(0))
    with f.loop(own, own + threads) as turn:
        seat = seats + turn.index % threads * SEAT_BYTES
        end = (seat + _END).load(I64)
        with f.forever() as empty:
            begin = f.emit(I64, f"atomicrmw add {seat + _NEXT}, {claim} monotonic")
            with f.when(begin >= end):
                f.jump(empty)
            _run(job, scratch, begin, (begin + claim).min(end), resumed.load(I64))
            resumed.store(f.integer(1))


def _launch(f: Function) -> None:
    seats, job, scratch = f.parameters
    first, end, threads = (_header(job, name) for name in ("first_item", "items", "threads"))
    items, zero = end - first, f.integer(0)
    with f.when(threads > 1), f.when(_change(seats + _STATE, _IDLE, _WORKING)):
        with f.loop(0, threads) as each:
            seat = seats + each.index * SEAT_BYTES
            (seat + _NEXT).store(first + items * each.index // threads)
            (seat + _END).store(first + items * (each.index + 1) // threads)
        with f.loop(1, threads) as each:
            _offer(seats, each.index, job, scratch + each.index * _header(job, "scratch_stride"))
        f.call(VOID, "drain", seats, job, scratch, zero)
        with f.loop(1, threads) as each:
            _withdraw_or_wait(seats, each.index)
        _set(seats + _STATE, _IDLE, "release")
        f.leave()
    # One thread was asked for, or another caller has the pool.
    _run(job, scratch, first, end, zero)


def _offer(seats: Value, index: Value, job: Value, scratch: Value) -> None:
    f, seat = seats.f, seats + index * SEAT_BYTES
    (seat + _JOB).store(job)
    (seat + _SCRATCH).store(scratch)
    _set(seat + _STATE, _OFFERED)
    with f.when(_read(seat + _ASLEEP).ne(0)), f.when(_change(seat + _ASLEEP, 1, 0)):
        _libc(seats, "pthread_mutex_lock", seat + MUTEX)  # held by the sleeper until it really waits
        _libc(seats, "pthread_mutex_unlock", seat + MUTEX)
        _libc(seats, "pthread_cond_signal", seat + CONDITION)


def _withdraw_or_wait(seats: Value, index: Value) -> None:
    f, seat = seats.f, seats + index * SEAT_BYTES
    with f.when(_read(seat + _STATE).eq(_OFFERED)):
        _change(seat + _STATE, _OFFERED, _IDLE)
    with f.forever() as done:
        with f.loop(0, _SPINS // 16):
            with f.when(_read(seat + _STATE).eq(_IDLE)):
                f.jump(done)
            _pause(f)
        _libc(seats, "sched_yield")  # the thread may be waiting for this very core


def _serve(f: Function) -> None:
    seats, own = f.parameters
    seat = seats + own * SEAT_BYTES
    with f.forever(), f.forever() as worked:
        with f.loop(0, _SPINS):
            with f.when(_read(seat + _STATE).eq(_OFFERED)):
                with f.when(_change(seat + _STATE, _OFFERED, _WORKING)):
                    f.call(VOID, "drain", seats, (seat + _JOB).load(PTR), (seat + _SCRATCH).load(PTR), own)
                    _set(seat + _STATE, _IDLE, "release")
                f.jump(worked)
            _pause(f)
        _libc(seats, "pthread_mutex_lock", seat + MUTEX)
        _set(seat + _ASLEEP, 1)
        with f.when(_read(seat + _STATE).ne(_OFFERED)):
            _libc(seats, "pthread_cond_wait", seat + CONDITION, seat + MUTEX)
        _set(seat + _ASLEEP, 0)
        _libc(seats, "pthread_mutex_unlock", seat + MUTEX)
