"""From the evidence of a worker's end to a verdict, and from a verdict to a message. No I/O."""

import signal
from dataclasses import dataclass, field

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
    exit_code: int | None = None
    outcome: Json = field(default_factory=dict)  # the worker's own word: a result or an error
    stop_requested: bool = False
    shortage: str | None = None  # the limit for which the supervisor ended it: "cap" or "machine"
    system_killed: bool = False  # the system's count of out-of-memory kills rose meanwhile
    free_disk: dict[str, int] = field(default_factory=dict)
    log: str = ""
    stack: str = ""


def judge(evidence: Evidence) -> Json:
    """The status of an ended attempt and, if it failed, the cause with the facts that explain it."""
    outcome = evidence.outcome
    if "result" in outcome:
        return {"status": "stopped", "returned": True} if outcome.get("interrupted") else {"status": "finished"}
    if evidence.stop_requested and not evidence.shortage and not outcome.get("post_mortem"):
        return {"status": "stopped"}
    return {"status": "failed", **outcome, **_cause(evidence)}


def _cause(evidence: Evidence) -> Json:
    outcome, name = evidence.outcome, _signal_name(evidence.exit_code)
    if "cause" in outcome:
        return {}
    if evidence.shortage and not outcome:
        return {"cause": "out_of_memory", "limit": evidence.shortage}
    if name == "SIGKILL" and evidence.system_killed and not outcome:
        return {"cause": "out_of_memory", "limit": "system"}
    if name in KILL_SIGNALS and not outcome:
        return {"cause": "killed", "signal": name}
    least = MB // 16 if outcome else MB  # an error of the code's own is not blamed on a disk that has room left
    full = next((folder for folder, free in evidence.free_disk.items() if free < least), None)
    last_words = outcome.get("traceback", "") if outcome else evidence.log
    if full or outcome.get("errno") in FULL_DISK_ERRORS or any(w in last_words for w in FULL_DISK_WORDS):
        return {"cause": "disk_full", "where": outcome.get("filename") or full}
    if outcome:
        return {"cause": "exception", **({"log": evidence.log} if "exit_code" in outcome else {})}
    facts = {
        "signal": name,
        "exit_code": evidence.exit_code,
        "stack": _crashed_thread(evidence.stack),
        "log": evidence.log,
    }
    return {"cause": "crashed", **facts}


def _crashed_thread(dump: str) -> str:
    """Of faulthandler's dump, the thread that crashed; or all, if the crash was in one that Python does not know."""
    _, found, stack = dump.partition("Current thread")
    frames = stack.partition("\n")[2].partition("\n\n")[0]
    return f"Python stack (most recent call first):\n{frames}" if found else dump.partition("Extension modules")[0]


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
    kept: str  # a sentence
    peak: int = 0
    cap: int = 0
    resumable: bool = False
    handle: str = "run"  # Python that gives the run
    takes_memory: bool = True
    takes_device: bool = False
    lr: float | None = None
    relation_lr: float | None = None
    safe_lr: float = 0.1  # at most this is advised after diverging

    @property
    def gentler(self) -> Json:
        """Lower learning rates, if the work has any. One for relations follows `lr` unless it was set apart."""
        rates = {"lr": self.lr, "relation_lr": self.relation_lr != self.lr and self.relation_lr}
        return {name: float(f"{min(rate / 10, self.safe_lr):g}") for name, rate in rates.items() if rate}

    def retry(self, changes: Json | None = None) -> str:
        arguments = as_arguments(changes or {})
        if self.resumable:
            return f"call {self.handle}.resume({arguments})"
        return f"try again with {arguments}" if arguments else "try again"


def as_arguments(changes: Json) -> str:
    return ", ".join(f"{name}={value!r}".replace("'", '"') for name, value in changes.items())


def changes_for(verdict: Json, around: Circumstances) -> Json | None:
    """What the next attempt must change, or None if no attempt can help. The message and the button both follow this.

    A worker is ended at its cap, so how much it would have needed is unknown, and the remedy is to lift the cap.
    """
    if "changes" in verdict:
        return verdict["changes"]
    if verdict.get("cause") == "diverged":
        return around.gentler or None
    if verdict.get("limit") == "cap" and around.takes_memory:
        return {"memory": None}
    is_the_gpus_fault = verdict.get("limit") == "device" or _lacks_kernels(verdict)
    return {"device": "cpu"} if is_the_gpus_fault and (around.takes_device or around.lr) else {}


def _lacks_kernels(verdict: Json) -> bool:
    return verdict.get("cause") == "exception" and any(words in verdict.get("message", "") for words in NO_KERNEL_WORDS)


def explain(verdict: Json, around: Circumstances) -> Diagnosis:
    """One message: what happened, what was kept, the line to run next, and then any traceback."""
    if verdict["cause"] == "damaged":  # its message has the remedy
        return Diagnosis("damaged", f"{verdict['message']} {around.kept}".strip())
    happened, remedy, detail = _parts(verdict, around)
    message = f"{happened} {around.kept} {remedy}."
    return Diagnosis(verdict["cause"], f"{message}\n\n{detail.strip()}" if detail.strip() else message)


def _parts(verdict: Json, around: Circumstances) -> tuple[str, str, str]:
    changes = changes_for(verdict, around)
    subject, retry, trace = around.subject, around.retry(changes), verdict.get("traceback", "")
    mend = f"Mend the cause and start it again or, if the cause lay outside the code, {retry}"
    output = f"Its last output:\n{verdict['log']}" if verdict.get("log", "").strip() else ""
    match verdict["cause"]:
        case _ if "changes" in verdict:  # a leader's account of the work that it led
            remedy = "Start again with other settings" if changes is None else f"To try again, {retry}"
            return verdict["message"], remedy, ""
        case "exception" if "log" in verdict:
            return f"{subject} exited with code {verdict['exit_code']}.", mend, output
        case "exception" if _lacks_kernels(verdict):
            happened = f"{subject} cannot use this GPU, since the installed build of torch has no kernels for it."
            other_build = "install a build of torch that supports the card"
            if changes:
                return happened, f"To use the CPU, {retry}. To use the GPU, {other_build}", trace
            return happened, f'Start again with device="cpu", or {other_build} and {retry}', trace
        case "exception":
            first_line = verdict["message"].strip().partition("\n")[0].rstrip(".")
            error = f"{verdict['error']}: {first_line}" if first_line else verdict["error"]
            return f"{subject} raised {error}.", mend, trace
        case "out_of_memory":
            return *_memory_parts(verdict, around, retry), trace
        case "disk_full":
            where = f" at {verdict['where']}" if verdict["where"] else ""
            return f"{subject} stopped because the disk is full{where}.", f"Free some space, then {retry}", trace
        case "diverged":
            remedy = f"To go on more gently, {retry}" if changes else ""
            remedy = remedy or "Lower the learning rate or check the inputs, and submit it again"
            return f"{subject} diverged: {verdict['message']}.", remedy, ""
        case "killed":
            happened = (
                f"{subject} was ended from outside, by {verdict['signal']}. Who sent it is unknown; "
                f"the worker was within its memory cap ({show_bytes(around.peak)} of {show_bytes(around.cap)})."
            )
            return happened, f"To carry on, {retry}", ""
        case "lost" if "original" in verdict:
            happened = f"This is a copy, made while the run in {verdict['original']} was going. No worker serves it."
            return happened, f"To carry on here too, {retry}", ""
        case "lost" if "host" in verdict:
            happened = (
                f"{subject} was on the host {verdict['host']}, which has given no sign for a minute. That host may be "
                "down or cut off, or its scheduler may have ended the job."
            )
            return happened, f"To carry on, {retry}", verdict["log"]
        case "lost":
            happened = (
                f"{subject} lost its supervisor, and the worker ended with it. Why is unknown: "
                "the machine or container may have restarted, or the process was killed."
            )
            return happened, f"To carry on, {retry}", verdict["log"]
    remedy = f"If it was a one-off, {retry}"
    if verdict["signal"]:
        return f"{subject} crashed in native code with {verdict['signal']}.", remedy, verdict["stack"] or output
    happened = f"{subject} exited with code {verdict['exit_code']} and reported nothing, so the cause is unknown."
    return happened, remedy, output


def _memory_parts(verdict: Json, around: Circumstances, retry: str) -> tuple[str, str]:
    peak, cap = show_bytes(around.peak), show_bytes(around.cap)
    use = f"It had used {peak}, and its cap is {cap}."
    if verdict.get("limit") == "device":
        happened = f"{around.subject} ran out of memory on the GPU, which its cap of {cap} does not cover."
        if around.takes_device or around.lr:
            return happened, f"Start again with smaller batches or more partitions, or free the GPU, or {retry}"
        return happened, f"Start again with smaller batches, or free the GPU and {retry}"
    if verdict.get("limit") == "cap":
        happened = f"{around.subject} ran out of memory: it reached {peak}, and its cap is {cap}."
        if around.takes_memory:
            return happened, f"Give it a larger cap or, for all that the machine can spare, {retry}"
    elif verdict.get("limit") == "machine":
        happened = f"{around.subject} was stopped because the machine was about to run out of memory. {use}"
    elif verdict.get("limit") == "system":
        happened = f"{around.subject} was killed by the system, which had run out of memory. {use}"
    else:
        happened = f"{around.subject} asked for more memory than the system would give. {use}"
    return happened, f"Make the job smaller, or free some memory and {retry}"
