"""Runs a batch: always the threads that are furthest back in the code, and all of those at once."""

import math

import numpy as np

from .batch import Batch, Decoded
from .flow import Code
from .instructions import warps
from .instructions.decoding import decode
from .kinds import WARP, WARPGROUP, FaultKind, Meeting
from .progress import Turns
from .registers import TYPES
from .results import KernelFault
from .shortcuts import Shortcut

PRED, U32 = TYPES["pred"], TYPES["u32"]
OVERHEAD = 2500  # Python's own time for an instruction, in threads' worth of NumPy's
_WARP_CALLS = {"wmma": "a WMMA call", "shfl": "a shuffle", "bar": "__syncwarp()"}

Groups = dict[int, np.ndarray]  # for an instruction's index, a mask of the threads that are there


class OutOfWork(Exception):
    """Its arguments are the line of the loop that has turned most, and its turns so far."""


class Scheduler:
    def __init__(self, code: Code, batch: Batch, max_work: int) -> None:
        self.code, self.batch, self.max_work = code, batch, max_work
        self.ready: Groups = {0: batch.alive}
        self.waiting: Groups = {}  # for other threads to arrive
        self.spinning: Groups = {}  # for memory to change
        self.changes_seen = 0
        self.turns: dict[int, Turns] = {}
        self.shortcuts: dict[int, Shortcut] = {}

    def run(self) -> None:
        while self.ready or self._wake():
            index = min(self.ready)
            self._advance(index, self.ready.pop(index))

    def _select(self, threads: np.ndarray) -> None:
        self.batch.registers.select(threads, np.count_nonzero(threads) == np.count_nonzero(self.batch.alive))

    def _step(self, index: int) -> Decoded:
        if (step := self.code.decoded.get(index)) is None:
            step = self.code.decoded[index] = decode(self.code.instructions[index], self.code)
        return step

    def _advance(self, index: int, threads: np.ndarray) -> None:
        """Run one group of threads until it splits, waits, ends, or catches up with another."""
        batch, instructions, launch = self.batch, self.code.instructions, self.batch.launch
        ahead, size = min(self.ready, default=math.inf), OVERHEAD + batch.count
        decoded = self.code.decoded
        self._select(threads)
        first = index  # of the instructions that these threads have run in a row
        while index < ahead:
            instruction = instructions[index]
            batch.index, batch.line, name = index, instruction.line, instruction.parts[0]
            chosen = threads
            if instruction.guard:
                chosen = threads & batch.registers.read(instruction.guard, PRED)
                batch.require_set(instruction.guard, "branches on")
                if not (count := np.count_nonzero(chosen)):
                    index += 1
                    continue
                chosen = threads if count == len(batch.registers.ids) else chosen
            if name in ("bra", "ret", "exit"):
                launch.work += size
                self._count(first, index + 1, threads)
                if chosen is not threads:
                    _join(self.ready, index + 1, threads & ~chosen)
                if name != "bra":
                    batch.alive = batch.alive & ~chosen
                    return
                if index in self.code.loops and self._is_spinning(index):
                    return _join(self.spinning, instruction.operands[0], chosen)
                if index in self.code.loops and launch.traffic and chosen is threads:
                    self._try_shortcut(index)
                first = index = instruction.operands[0]
                if chosen is not threads:
                    return _join(self.ready, index, chosen)
                continue
            step = decoded.get(index) or self._step(index)
            launch.work += step.cost * size
            if step.meets and not self._all_there(step):
                self._count(first, first := index + 1, threads)
                _join(self.waiting, index, threads)
                if (going := self._release(index)) is None:
                    return
                threads = going
            elif chosen is threads:
                step.run(batch)
            else:
                batch.registers.select(chosen, everyone=False)
                step.run(batch)
                self._select(threads)
            index += 1
        self._count(first, index, threads)
        _join(self.ready, index, threads)

    def _all_there(self, step: Decoded) -> bool:
        """Whether it is plain that nobody has to be waited for."""
        registers = self.batch.registers
        if step.meets == Meeting.WARP:
            return len(registers.ids) == registers.count
        return step.meets == Meeting.BLOCK and registers.everyone

    def _count(self, first: int, end: int, threads: np.ndarray) -> None:
        if tally := self.batch.launch.tally:
            tally.add(first, end, tally.census(threads, self.batch.per_block))

    def _try_shortcut(self, index: int) -> None:
        """Not while other threads are in the loop, nor with mbarriers, whose phases count the turns."""
        loop = self.code.loops[index]
        for inner in [place for place in self.shortcuts if loop.first <= place < index]:
            del self.shortcuts[inner]
        others = [*self.ready, *self.waiting, *self.spinning]
        if not self.batch.barriers and not any(loop.first <= place <= index for place in others):
            self.shortcuts.setdefault(index, Shortcut()).turn(self.code, index, self.batch)

    def _is_spinning(self, index: int) -> bool:
        batch, loop = self.batch, self.code.loops[index]
        turns = self.turns.setdefault(index, Turns())
        if batch.launch.work + turns.work_left(loop, batch) > self.max_work:
            longest = max(self.turns, key=lambda place: self.turns[place].count)
            raise OutOfWork(self.code.loops[longest].line, self.turns[longest].count)
        for inner in [place for place in self.turns if loop.first <= place < index]:
            del self.turns[inner]
        verdict = turns.verdict(loop, batch)
        if verdict == "waiting":
            self.changes_seen = min(self.changes_seen, batch.changes) if self.spinning else batch.changes
        elif verdict:
            raise self._endless(int(batch.registers.ids[0]), loop.line, verdict)
        return bool(verdict)

    def _endless(self, thread: int, line: int | None, why: str) -> KernelFault:
        cure = "Check that the loop's variable is stepped, in the right direction, and compared with <."
        message = f"{self.batch.who(thread)} never leaves this loop. {why}\n{cure}"
        return self.batch.stop(FaultKind.NO_PROGRESS, thread, message, line=line)

    def _missing(self, index: int, threads: np.ndarray, arrived: np.ndarray) -> np.ndarray:
        """Which of `threads` are waiting for one that has not `arrived`. Those that left count as there."""
        batch, step = self.batch, self._step(index)
        if step.held:
            return step.held(batch, threads)
        if step.meets == Meeting.WARPGROUP:
            firsts = batch.block_of * batch.per_block + batch.within // WARPGROUP * WARPGROUP
            return threads & (np.bincount(firsts, arrived)[firsts] < WARPGROUP)
        absent = batch.alive & ~arrived
        if step.meets == Meeting.BLOCK:
            return threads & absent.reshape(batch.blocks, -1).any(axis=1).repeat(batch.per_block)
        if step.meets == Meeting.WARP:
            return threads if not arrived.any() else threads & (warps.lane_bits(~arrived) != 0)
        members = batch.registers.read(step.members, U32)
        if (left_out := threads & (members >> batch.within % WARP & 1 == 0)).any():
            thread = int(left_out.argmax())
            message = f"{batch.who(thread)} makes a warp-wide call whose mask leaves it out.\n"
            raise batch.stop(
                FaultKind.DIVERGENCE, thread, message + "For the whole warp the mask is 0xffffffff."
            )
        return threads & (warps.lane_bits(absent) & members != 0)

    def _release(self, index: int) -> np.ndarray | None:
        """Run the instruction for those waiting at it whose partners are there too, and return them."""
        threads = self.waiting.pop(index)
        self.batch.index, self.batch.line = index, self.code.instructions[index].line
        if (held := self._missing(index, threads, threads)).any():
            self.waiting[index], threads = held, threads & ~held
            if not threads.any():
                return None
        self._select(threads)
        self._step(index).run(self.batch)
        return threads

    def _wake(self) -> bool:
        """With nothing left to run, find threads that can go on. Raises if those that remain never can."""
        changes = -1
        while not self.ready and changes != (changes := self.batch.changes):  # an arrival may free others
            for index in sorted(self.waiting):
                if (threads := self._release(index)) is not None:
                    _join(self.ready, index + 1, threads)
        if not self.ready:
            self._pair_warp_barriers()
        if not self.ready and self.spinning:
            if self.changes_seen == self.batch.changes:
                first = min(self.spinning)
                line = next(loop.line for loop in self.code.loops.values() if loop.first == first)
                why = "It waits for memory that no running thread changes."
                raise self._endless(int(self.spinning[first].argmax()), line, why)
            self.ready, self.spinning = self.spinning, {}
        if not self.ready and self.waiting:
            raise self._stuck()
        return bool(self.ready)

    def _pair_warp_barriers(self) -> None:
        """Lanes may meet at two different calls of __syncwarp."""
        places = [index for index in self.waiting if self.code.instructions[index].parts[1] == "warp"]
        if len(places) > 1:
            arrived = np.logical_or.reduce([self.waiting[index] for index in places])
            members = np.zeros(self.batch.count, U32)
            for index in places:
                threads = self.waiting.pop(index)
                held = self._missing(index, threads, arrived)
                _join(self.waiting, index, held)
                _join(self.ready, index + 1, threads & ~held)
                members = np.where(
                    threads, self.batch.registers.read(self._step(index).members, U32), members
                )
            if self.ready:
                self._select(np.logical_or.reduce(list(self.ready.values())))
                warps.synchronize_warp(self.batch, members)

    def _stuck(self) -> KernelFault:
        batch, instructions = self.batch, self.code.instructions
        reasons = []
        for index, threads in self.waiting.items():
            if why_stuck := self._step(index).why_stuck:
                thread = int(threads.argmax())
                reasons.append((*why_stuck(batch, thread), thread, instructions[index].line))
        if reasons:
            _, why, thread, line = max(reasons, key=lambda reason: reason[0])
            return batch.stop(FaultKind.DIVERGENCE, thread, f"{batch.who(thread)} {why}", line=line)
        index = min(self.waiting, key=lambda place: (self._step(place).meets == Meeting.BLOCK, place))
        thread, whole_block = int(self.waiting[index].argmax()), self._step(index).meets == Meeting.BLOCK
        size = batch.per_block if whole_block else WARP
        group = slice(thread - thread % size, thread - thread % size + size)
        elsewhere = [place for place, mask in self.waiting.items() if place != index and mask[group].any()]
        line, other_line = instructions[index].line, instructions[elsewhere[0]].line if elsewhere else None
        if whole_block:
            message = (
                f"{batch.who(thread)} waits at this __syncthreads(), while others of its block wait at "
                "another.\nAll threads must reach the same one: take it out of the `if`, or out of a loop "
                "whose length differs between threads."
            )
        elif self._step(index).meets == Meeting.WARPGROUP:
            message = (
                f"{batch.who(thread)} reaches this wgmma instruction without the rest of its warpgroup.\n"
                "All 128 threads of four neighbouring warps must, and the first of them is a multiple of 128."
            )
        else:
            call = _WARP_CALLS.get(instructions[index].parts[0], "a warp-wide call")
            others = "wait elsewhere" if elsewhere else "have left, or were never launched"
            message = (
                f"{batch.who(thread)} makes {call} with only {int(self.waiting[index][group].sum())} of its "
                f"warp's 32 lanes; the others {others}.\nEvery lane must make it. Let conditions and early "
                "returns depend on the warp, not on the lane, and launch whole warps."
            )
        return batch.stop(FaultKind.DIVERGENCE, thread, message, line=line, other_line=other_line)


def _join(groups: Groups, index: int, threads: np.ndarray) -> None:
    if threads.any():
        groups[index] = groups[index] | threads if index in groups else threads
