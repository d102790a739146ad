"""The native half of the thread pool: handing out work items, spinning and sleeping.

Each thread has a seat, and starts on its own share of the items, so that from call to call it meets the same data
in its cache. When that share is empty it takes from the others'. One bit for each seat says whether its share still
has items, so a thread visits no empty seats. The caller works too, in seat 0, and waits only for threads that have
begun: one that is asleep or descheduled costs nothing. Sleepers are woken along a tree, a few by each thread.
"""

from dataclasses import dataclass

from gemm.cpu import Cpu
from gemm.ir import I1, I32, I64, PTR, VOID, Function, Module, Target, Value

# An invocation is an array of 64-bit slots: these, then the kernel's arguments.
# Its items run from `first_item` up to `items`.
INVOCATION_HEADER = ("function", "items", "threads", "scratch_stride", "first_item")

# Byte offsets in a seat. Words that different threads write are 128 bytes apart, the longest cache line.
SEAT_BYTES = 512
_STATE, _INVOCATION, _SCRATCH, _ASLEEP, _THREADS, INDEX, _WAKERS_CORE = 0, 8, 16, 24, 32, 40, 48
NEXT, END = 128, 136
MUTEX, CONDITION = 256, 384
# Seat 0 never sleeps. It holds these functions' addresses instead (the JIT's loader aborts on outside symbols), the
# number of seats that have a thread, and the bits of the shares that have items, of which there is room for 1024.
LIBC_TABLE, SEATED, _UNFINISHED = MUTEX, MUTEX + 64, CONDITION
LIBC_FUNCTIONS = (
    "pthread_mutex_lock", "pthread_mutex_unlock", "pthread_cond_wait", "pthread_cond_signal", "sched_yield",
    "sched_getcpu", "sched_getaffinity", "sched_setaffinity",  # null except on Linux
)  # fmt: skip
TEAM_TABLE, TEAM_FUNCTIONS = LIBC_TABLE, ("GOMP_parallel", "omp_get_thread_num", "join")  # a team's, in their place
_IDLE, _OFFERED, _WORKING = 0, 1, 2
_SPINS = 8192  # 0.1 to 0.4 ms, which bridges the Python between one op and the next
_CLAIMS_PER_THREAD = 64  # more, smaller claims would only add atomic operations
_WOKEN_BY_EACH = 4  # a wake is a system call, which one thread should not make 63 times before it starts work
_CPU_SET_BYTES = 128
_AFTER_LSE = {"dotprod", "sve"}  # a core with either is Armv8.1 or later, and so has LSE's atomic instructions


@dataclass(frozen=True)
class PoolSpec:
    """`launch(seats, invocation, scratch)` runs one to its end; `serve(seat)` is a pool thread's whole life."""

    target: Target

    @classmethod
    def of(cls, cpu: Cpu) -> "PoolSpec":
        return cls(Target.of(cpu, {"lse"} if cpu.features & _AFTER_LSE else ()))

    def build(self) -> Module:
        module = Module(self.target)
        _drain(module.function("drain", [PTR, PTR, PTR, I64, I64]))
        _launch(module.function("launch", [PTR, PTR, PTR], public=True))
        _serve(module.function("serve", [PTR], public=True))
        return module


class TeamSpec(PoolSpec):
    """The same `launch`, on the threads of an OpenMP runtime. Each of them runs `join(seats)`."""

    def build(self) -> Module:
        module = Module(self.target)
        _drain(module.function("drain", [PTR, PTR, PTR, I64, I64]))
        _launch_team(module.function("launch", [PTR, PTR, PTR], public=True))
        _join_team(module.function("join", [PTR], public=True))
        return module


def _header(invocation: Value, name: str) -> Value:
    return (invocation + 8 * INVOCATION_HEADER.index(name)).load(PTR if name == "function" else I64)


def _run(invocation: Value, scratch: Value, *items_and_resumed: Value) -> None:
    invocation.f.call(
        VOID, _header(invocation, "function"), invocation + 8 * len(INVOCATION_HEADER), scratch, *items_and_resumed
    )


def _libc(seats: Value, name: str, *arguments: Value) -> Value:
    return seats.f.call(I32, _libc_entry(seats, name).load(PTR), *arguments)


def _libc_entry(seats: Value, name: str) -> Value:
    return seats + LIBC_TABLE + 8 * LIBC_FUNCTIONS.index(name)


def _knows_cores(seats: Value) -> Value:
    return _libc_entry(seats, "sched_getcpu").load(I64).ne(0)


def _read(word: Value) -> Value:
    return word.f.emit(I64, f"load atomic i64, {word} seq_cst, align 8")


def _set(word: Value, number: int, ordering: str = "seq_cst") -> None:
    word.f.write(f"store atomic i64 {number}, {word} {ordering}, align 8")


def _change(word: Value, old: int, new: int) -> Value:
    """Whether the word held `old`, and now holds `new`."""
    outcome = word.f.emit(I64, f"cmpxchg {word}, i64 {old}, i64 {new} seq_cst seq_cst")
    return word.f.emit(I64, f"extractvalue {{i64, i1}} {outcome.text}, 0").eq(old)


def _pause(f: Function) -> None:
    if f.target.arch == "x86_64":
        f.call(VOID, "llvm.x86.sse2.pause")
    elif f.target.arch == "aarch64":
        f.call(VOID, "llvm.aarch64.isb", f.constant(I32, 15))


def _unfinished(seats: Value, word: Value) -> Value:
    return seats + _UNFINISHED + word * 8


def _drain(f: Function) -> None:
    """One thread's part in an invocation."""
    seats, invocation, scratch, own, threads = f.parameters
    claim = (_header(invocation, "items") - _header(invocation, "first_item")) // (threads * _CLAIMS_PER_THREAD) + 1
    resumed, unvisited = f.stack(8), f.stack(8)
    resumed.store(f.integer(0))

    def empty_share(index: Value) -> None:
        seat = seats + index * SEAT_BYTES
        end = (seat + END).load(I64)
        with f.forever() as empty:
            begin = f.emit(I64, f"atomicrmw add {seat + NEXT}, {claim} monotonic")
            with f.when(begin >= end):
                f.jump(empty)
            is_last = begin + claim >= end
            with f.when(is_last):
                f.emit(I64, f"atomicrmw and {_unfinished(seats, index >> 6)}, {_all_but(index)} monotonic")
            _run(invocation, scratch, begin, (begin + claim).min(end), resumed.load(I64))
            resumed.store(f.integer(1))
            with f.when(is_last):
                f.jump(empty)

    _wake_children(seats, own, threads)
    empty_share(own)
    words = (threads + 63) >> 6
    with f.loop(own >> 6, (own >> 6) + words) as turn:
        word = turn.index % words
        unvisited.store(f.integer(-1))  # an empty share keeps its bit while the thread that emptied it is descheduled
        with f.forever() as done:
            bits = _read(_unfinished(seats, word)) & unvisited.load(I64)
            with f.when(bits.eq(0)):
                f.jump(done)
            # Each thread looks from its own seat on, so that they do not all take from the same one.
            distance = f.call(I64, "llvm.cttz", f.call(I64, "llvm.fshr", bits, bits, own), f.constant(I1, 0))
            index = word * 64 + ((own + distance) & 63)
            unvisited.store(unvisited.load(I64) & _all_but(index))
            empty_share(index)


def _all_but(index: Value) -> Value:
    """The bits of a word, without that of this seat or core."""
    return (index.f.integer(1) << (index & 63)) ^ -1


def _launch(f: Function) -> None:
    seats, invocation, scratch = f.parameters
    first, end, zero = _header(invocation, "first_item"), _header(invocation, "items"), f.integer(0)
    items = end - first
    threads = _header(invocation, "threads").min(items).min(_read(seats + SEATED))
    with f.when(threads > 1), f.when(_change(seats + _STATE, _IDLE, _WORKING)):
        _share_out(seats, first, items, threads)
        with f.loop(1, threads) as each:
            index = threads - each.index  # the last first, so that a thread is woken only when its offer stands
            seat = seats + index * SEAT_BYTES
            (seat + _INVOCATION).store(invocation)
            (seat + _SCRATCH).store(scratch + index * _header(invocation, "scratch_stride"))
            (seat + _THREADS).store(threads)
            _set(seat + _STATE, _OFFERED, "release")
        f.write("fence seq_cst")  # a thread on its way to sleep sees its offer, or is seen to be asleep
        f.call(VOID, "drain", seats, invocation, scratch, zero, threads)
        with f.loop(1, threads) as each:
            _withdraw_or_wait(seats, each.index)
        _set(seats + _STATE, _IDLE, "release")
        f.leave()
    # There is work or a seat for only one thread, or another caller has the pool.
    _run(invocation, scratch, first, end, zero)


def _share_out(seats: Value, first: Value, items: Value, threads: Value) -> None:
    f = seats.f
    with f.loop(0, threads) as each:
        seat = seats + each.index * SEAT_BYTES
        (seat + NEXT).store(first + items * each.index // threads)
        (seat + END).store(first + items * (each.index + 1) // threads)
    with f.loop(0, threads, 64) as each:
        count = (threads - each.index).min(64)
        _unfinished(seats, each.index >> 6).store(f.emit(I64, f"lshr i64 -1, {(f.integer(64) - count).text}"))


def _launch_team(f: Function) -> None:
    seats, invocation, scratch = f.parameters
    first, end, zero = _header(invocation, "first_item"), _header(invocation, "items"), f.constant(I32, 0)
    threads = _header(invocation, "threads").min(end - first)
    with f.when(threads > 1), f.when(_change(seats + _STATE, _IDLE, _WORKING)):
        _share_out(seats, first, end - first, threads)
        (seats + _INVOCATION).store(invocation)
        (seats + _SCRATCH).store(scratch)
        (seats + _THREADS).store(threads)
        # Always the whole team: OpenMP would end the threads that a smaller one leaves out, and start them again.
        f.call(VOID, _team_function(seats, "GOMP_parallel"), _team_function(seats, "join"), seats, zero, zero)
        _set(seats + _STATE, _IDLE, "release")
        f.leave()
    _run(invocation, scratch, first, end, f.integer(0))


def _join_team(f: Function) -> None:
    (seats,) = f.parameters
    own, threads = f.call(I32, _team_function(seats, "omp_get_thread_num")).to(I64), (seats + _THREADS).load(I64)
    with f.when(own < threads):
        invocation = (seats + _INVOCATION).load(PTR)
        scratch = (seats + _SCRATCH).load(PTR) + own * _header(invocation, "scratch_stride")
        f.call(VOID, "drain", seats, invocation, scratch, own, threads)


def _team_function(seats: Value, name: str) -> Value:
    return (seats + TEAM_TABLE + 8 * TEAM_FUNCTIONS.index(name)).load(PTR)


def _wake_children(seats: Value, own: Value, threads: Value) -> None:
    f, first = seats.f, own * _WOKEN_BY_EACH + 1
    with f.loop(first, (first + _WOKEN_BY_EACH).min(threads)) as each:
        seat = seats + each.index * SEAT_BYTES
        with f.when(_read(seat + _ASLEEP).ne(0)), f.when(_change(seat + _ASLEEP, 1, 0)):
            _libc(seats, "pthread_mutex_lock", seat + MUTEX)  # held by the sleeper until it really waits
            with f.when(_knows_cores(seats)):
                (seat + _WAKERS_CORE).store(_libc(seats, "sched_getcpu").to(I64))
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
    (seat,) = f.parameters
    own = (seat + INDEX).load(I64)
    seats = seat + own * -SEAT_BYTES
    with f.forever(), f.forever() as worked:
        with f.loop(0, _SPINS):
            with f.when(_read(seat + _STATE).eq(_OFFERED)):
                with f.when(_change(seat + _STATE, _OFFERED, _WORKING)):
                    invocation, scratch = (seat + _INVOCATION).load(PTR), (seat + _SCRATCH).load(PTR)
                    f.call(VOID, "drain", seats, invocation, scratch, own, (seat + _THREADS).load(I64))
                    _set(seat + _STATE, _IDLE, "release")
                f.jump(worked)
            _pause(f)
        _libc(seats, "pthread_mutex_lock", seat + MUTEX)
        _set(seat + _ASLEEP, 1)
        with f.when(_read(seat + _STATE).ne(_OFFERED)):
            _libc(seats, "pthread_cond_wait", seat + CONDITION, seat + MUTEX)
        _set(seat + _ASLEEP, 0)
        wakers_core = (seat + _WAKERS_CORE).load(I64)
        _libc(seats, "pthread_mutex_unlock", seat + MUTEX)
        with f.when(_knows_cores(seats)):
            _step_aside(seats, wakers_core)


def _step_aside(seats: Value, core: Value) -> None:
    """Linux may wake a thread on its waker's core, above all in a virtual machine, and leave both there for 10 ms."""
    f, this_thread, nbytes = seats.f, seats.f.constant(I32, 0), seats.f.integer(_CPU_SET_BYTES)
    allowed = f.stack(_CPU_SET_BYTES)
    with (
        f.when(_libc(seats, "sched_getcpu").to(I64).eq(core) & (core >= 0) & (core < 8 * _CPU_SET_BYTES)),
        f.when(_libc(seats, "sched_getaffinity", this_thread, nbytes, allowed).eq(0)),
    ):
        word = allowed + (core >> 6) * 8
        bits = word.load(I64)
        for cores in (bits & _all_but(core), bits):  # the first moves the thread, or fails if it has no other core
            word.store(cores)
            _libc(seats, "sched_setaffinity", this_thread, nbytes, allowed)
