"""Work out why a worker ended, and tell the user what to do about it. No I/O.

Evidence -> judge -> a verdict, which is stored -> explain, given the Circumstances -> a Diagnosis

A verdict is the record of how an attempt ended: its status and, if it failed, the cause.
"""

import signal
from dataclasses import dataclass, field
from typing import NamedTuple

from workbench.errors import Diagnosis
from workbench.store.files import FULL_DISK_ERRORS, Json
from workbench.units import MB, show_bytes

FULL_DISK_WORDS = ("No space left on device", "Disk quota exceeded", "not enough space on the disk")
KILL_SIGNALS = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGINT", "SIGQUIT", "SIGXCPU")
# What CUDA and ROCm say on a card that is too old or too new for this build of torch.
NO_KERNEL_WORDS = ("no kernel image is available", "invalid device function", "_STATUS_ARCH_MISMATCH")
WINDOWS_FAULTS = {
    0xC0000005: "an access violation",
    0xC000001D: "an illegal instruction",
    0xC00000FD: "a stack overflow",
    0xC0000409: "an abort",
}


@dataclass
class Evidence:
    """What is known of how a worker ended."""

    exit_code: int | None = None
    outcome: Json = field(default_factory=dict)  # what the worker reported itself: a result or an error
    stop_requested: bool = False
    shortage: str | None = None  # the limit for which the supervisor ended it: "cap" or "machine"
    system_killed: bool = False  # the system's count of out-of-memory kills rose meanwhile
    free_disk: dict[str, int] = field(default_factory=dict)  # bytes, by folder
    log: str = ""
    stack: str = ""  # faulthandler's dump
    leak: Json = field(default_factory=dict)  # the `evidence` and `advice`, if its memory grew as a leak's does


def judge(evidence: Evidence) -> Json:
    """Return the verdict on an ended attempt: its status and, if it failed, the cause with its details."""
    outcome = evidence.outcome
    if "result" in outcome:
        return {"status": "stopped", "returned": True} if outcome.get("interrupted") else {"status": "finished"}
    failed_before_the_stop = outcome.get("post_mortem") and not outcome.get("interrupted")
    if evidence.stop_requested and not evidence.shortage and not failed_before_the_stop:
        return {"status": "stopped"}
    return {"status": "failed", **outcome, **_cause(evidence)}


def _cause(evidence: Evidence) -> Json:
    outcome, signal_name = evidence.outcome, _signal_name(evidence.exit_code)
    if "cause" in outcome:  # the worker has named it
        return {}
    if not outcome:
        leak = {"leak": evidence.leak} if evidence.leak else {}
        if evidence.shortage:
            return {"cause": "out_of_memory", "limit": evidence.shortage, **leak}
        if signal_name == "SIGKILL" and evidence.system_killed:
            return {"cause": "out_of_memory", "limit": "system", **leak}
        if signal_name in KILL_SIGNALS:
            return {"cause": "killed", "signal": signal_name}
    if full_disk := _full_disk(evidence):
        return full_disk
    if "exit_code" in outcome:  # of a script, which has no traceback to show
        return {"cause": "exception", "log": evidence.log}
    if outcome:
        return {"cause": "exception"}
    return {
        "cause": "crashed",
        "signal": signal_name,
        "exit_code": evidence.exit_code,
        "stack": _crashed_thread(evidence.stack),
        "log": evidence.log,
    }


def _full_disk(evidence: Evidence) -> Json | None:
    """Return the cause "disk_full" with its place, if the free space, the error or the last output points to that."""
    outcome = evidence.outcome
    least_free = MB // 16 if outcome else MB  # an error of the code's own is not blamed on a disk that has room left
    full_folder = next((folder for folder, free in evidence.free_disk.items() if free < least_free), None)
    last_output = outcome.get("traceback", "") if outcome else evidence.log
    says_so = outcome.get("errno") in FULL_DISK_ERRORS or any(words in last_output for words in FULL_DISK_WORDS)
    if full_folder or says_so:
        return {"cause": "disk_full", "where": outcome.get("filename") or full_folder}
    return None


def _crashed_thread(dump: str) -> str:
    """Cut faulthandler's dump down to the thread that crashed. Keep all threads if Python does not know that one."""
    _, heading, rest = dump.partition("Current thread")
    if not heading:
        return dump.partition("Extension modules")[0]
    frames = rest.partition("\n")[2].partition("\n\n")[0]
    return f"Python stack (most recent call first):\n{frames}"


def _signal_name(exit_code: int | None) -> str | None:
    if exit_code is None or exit_code >= 0:
        return WINDOWS_FAULTS.get(exit_code or 0)
    try:
        return signal.Signals(-exit_code).name
    except ValueError:
        return f"signal {-exit_code}"


@dataclass(frozen=True)
class Circumstances:
    """What a message needs to know beyond the verdict."""

    subject: str  # such as "Training"
    kept: str  # a sentence on what was saved
    peak: int = 0  # bytes of memory
    cap: int = 0  # bytes
    resumable: bool = False
    handle: str = "run"  # Python code that gives the run
    takes_memory: bool = True  # whether trying again can lift the cap, with memory=
    takes_device: bool = False  # whether it can move to the CPU, with device=
    # The work's own advice:
    after_diverging: Json = field(default_factory=dict)  # the changes to try again with, such as a lower `lr`
    for_a_full_gpu: str = "smaller batches"  # what to start again with

    def retry(self, changes: Json | None = None) -> str:
        """Say how to try again with these changes."""
        arguments = as_arguments(changes or {})
        if self.resumable:
            return f"call {self.handle}.resume({arguments})"
        return f"try again with {arguments}" if arguments else "try again"


def as_arguments(changes: Json) -> str:
    return ", ".join(f"{name}={value!r}".replace("'", '"') for name, value in changes.items())


def changes_for(verdict: Json, circumstances: Circumstances) -> Json | None:
    """Return the arguments that the next attempt must change, or None if no attempt can help.

    Both the message and `run.remedy` give these. A worker is ended at its cap, so how much it would have needed is
    unknown, and the remedy is to lift the cap. A leak would fill any cap.
    """
    if "changes" in verdict:
        return verdict["changes"]
    if verdict.get("cause") == "diverged":
        return circumstances.after_diverging or None
    if "leak" in verdict:
        return None
    if verdict.get("limit") == "cap" and circumstances.takes_memory:
        return {"memory": None}
    is_the_gpus_fault = verdict.get("limit") == "device" or _lacks_kernels(verdict)
    return {"device": "cpu"} if is_the_gpus_fault and circumstances.takes_device else {}


def _lacks_kernels(verdict: Json) -> bool:
    return verdict.get("cause") == "exception" and any(words in verdict.get("message", "") for words in NO_KERNEL_WORDS)


class _Parts(NamedTuple):
    """The parts of a message."""

    happened: str  # whole sentences
    remedy: str  # without its last full stop
    detail: str = ""  # a traceback, a stack or the last output


def explain(verdict: Json, circumstances: Circumstances) -> Diagnosis:
    """Write one message: what happened, what was kept, the line to run next, and then any traceback."""
    if verdict["cause"] == "damaged":  # its message has the remedy
        return Diagnosis("damaged", f"{verdict['message']} {circumstances.kept}".strip())
    parts = _parts(verdict, circumstances)
    message = f"{parts.happened} {circumstances.kept} {parts.remedy}."
    if detail := parts.detail.strip():
        message += f"\n\n{detail}"
    return Diagnosis(verdict["cause"], message)


def _parts(verdict: Json, circumstances: Circumstances) -> _Parts:
    changes = changes_for(verdict, circumstances)
    subject, retry = circumstances.subject, circumstances.retry(changes)
    traceback = verdict.get("traceback", "")
    if "changes" in verdict:  # a job such as a sweep writes its own message about the jobs that it ran
        remedy = "Start again with other settings" if changes is None else f"To try again, {retry}"
        return _Parts(verdict["message"], remedy)
    match verdict["cause"]:
        case "exception":
            return _explain_exception(verdict, subject, retry, can_move_to_cpu=bool(changes))
        case "out_of_memory":
            return _Parts(*_explain_memory(verdict, circumstances, retry), traceback)
        case "disk_full":
            where = f" at {verdict['where']}" if verdict["where"] else ""
            happened = f"{subject} stopped because the disk is full{where}."
            return _Parts(happened, f"Free some space, then {retry}", traceback)
        case "diverged":
            happened = f"{subject} diverged: {verdict['message']}."
            if changes:
                return _Parts(happened, f"To go on more gently, {retry}")
            return _Parts(happened, "Lower the learning rate or check the inputs, and submit it again")
        case "killed":
            use = f"{show_bytes(circumstances.peak)} of {show_bytes(circumstances.cap)}"
            happened = (
                f"{subject} was ended from outside, by {verdict['signal']}. Who sent it is unknown; "
                f"the worker was within its memory cap ({use})."
            )
            return _Parts(happened, f"To carry on, {retry}")
        case "lost":
            return _explain_loss(verdict, subject, retry)
    return _explain_crash(verdict, subject, retry)


def _last_output(verdict: Json) -> str:
    return f"Its last output:\n{verdict['log']}" if verdict.get("log", "").strip() else ""


def _explain_exception(verdict: Json, subject: str, retry: str, can_move_to_cpu: bool) -> _Parts:
    remedy = f"Fix the cause and start it again or, if the cause lay outside the code, {retry}"
    traceback = verdict.get("traceback", "")
    if "log" in verdict:
        return _Parts(f"{subject} exited with code {verdict['exit_code']}.", remedy, _last_output(verdict))
    if _lacks_kernels(verdict):
        happened = f"{subject} cannot use this GPU, since the installed build of torch has no kernels for it."
        other_build = "install a build of torch that supports the card"
        if can_move_to_cpu:
            return _Parts(happened, f"To use the CPU, {retry}. To use the GPU, {other_build}", traceback)
        return _Parts(happened, f'Start again with device="cpu", or {other_build} and {retry}', traceback)
    first_line = verdict["message"].strip().partition("\n")[0].rstrip(".")
    error = f"{verdict['error']}: {first_line}" if first_line else verdict["error"]
    return _Parts(f"{subject} raised {error}.", remedy, traceback)


def _explain_loss(verdict: Json, subject: str, retry: str) -> _Parts:
    """Explain the cause "lost": the attempt has no live supervisor, and none left a verdict."""
    if "original" in verdict:
        happened = f"This is a copy, made while the run in {verdict['original']} was going. No worker serves it."
        return _Parts(happened, f"To carry on here too, {retry}")
    if "host" in verdict:
        happened = (
            f"{subject} was on the host {verdict['host']}, which has given no sign for a minute. That host may be "
            "down or cut off, or its scheduler may have ended the job."
        )
    else:
        happened = (
            f"{subject} lost its supervisor, and the worker ended with it. Why is unknown: "
            "the machine or container may have restarted, or the process was killed."
        )
    return _Parts(happened, f"To carry on, {retry}", verdict["log"])


def _explain_crash(verdict: Json, subject: str, retry: str) -> _Parts:
    remedy = f"If it was a one-off, {retry}"
    if verdict["signal"]:
        happened = f"{subject} crashed in native code with {verdict['signal']}."
        return _Parts(happened, remedy, verdict["stack"] or _last_output(verdict))
    happened = f"{subject} exited with code {verdict['exit_code']} and reported nothing, so the cause is unknown."
    return _Parts(happened, remedy, _last_output(verdict))


def _explain_memory(verdict: Json, circumstances: Circumstances, retry: str) -> tuple[str, str]:
    """Return what happened and the remedy, which both depend on the limit that was reached."""
    subject = circumstances.subject
    peak, cap = show_bytes(circumstances.peak), show_bytes(circumstances.cap)
    use = f"It had used {peak}, and its cap is {cap}."
    remedy = f"Make the job smaller, or free some memory and {retry}"
    match verdict.get("limit"):
        case "device":
            happened = f"{subject} ran out of memory on the GPU, which its cap of {cap} does not cover."
            conjunction = ", or" if circumstances.takes_device else " and"
            remedy = f"Start again with {circumstances.for_a_full_gpu}, or free the GPU{conjunction} {retry}"
        case "cap":
            happened = f"{subject} ran out of memory: it reached {peak}, and its cap is {cap}."
            if circumstances.takes_memory:
                remedy = f"Give it a larger cap or, for all that the machine can spare, {retry}"
        case "machine":
            happened = f"{subject} was stopped because the machine was about to run out of memory. {use}"
        case "system":
            happened = f"{subject} was killed by the system, which had run out of memory. {use}"
        case _:
            happened = f"{subject} asked for more memory than the system would give. {use}"
    if "leak" in verdict:
        happened += f" {verdict['leak']['evidence']} More memory would only put off the end."
        remedy = f"{verdict['leak']['advice']}. Then start it again"
    return happened, remedy
