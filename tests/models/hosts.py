"""Scripts that test_hosts.py runs inside namespaces of their own: `python hosts.py NAME FOLDER`.

Each is the first process of its own process namespace, so all that it starts ends with it.
"""

import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
from distributed import Client

import workbench as wb
from support import ROOT, clustered_edges, saved_epoch, until

SCHEDULER, EPOCHS = "10.99.0.1", 12
SLURM = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthType=auth/none
CredType=cred/none
SlurmUser=root
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
StateSaveLocation={0}/state
SlurmdSpoolDir={0}/spool
SlurmctldPidFile={0}/controller.pid
SlurmdPidFile={0}/node.pid
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=all Nodes=localhost Default=YES
"""


def shell(command):
    subprocess.run(command, shell=True, check=True)


def start_host(number):
    """A network and a host name of its own, with a Dask worker. Returns its first process."""
    name = f"host{number}"
    script = f"""
        hostname {name}; echo; read _
        ip link set lo up; ip addr add 10.99.0.{number}/24 dev inner{number}; ip link set inner{number} up
        exec {sys.executable} -m distributed.cli.dask_worker {SCHEDULER}:8786 --host 10.99.0.{number} --name {name} \
            --nthreads 1 --no-nanny --no-dashboard --dashboard-address 127.0.0.1:0"""
    host = subprocess.Popen(["unshare", "--net", "--uts", "sh", "-ec", script], stdin=-1, stdout=-1)
    host.stdout.readline()
    shell(f"ip link add outer{number} type veth peer name inner{number} netns {host.pid}")
    shell(f"ip link set outer{number} master lan up")
    host.stdin.write(b"\n")
    host.stdin.flush()
    return psutil.Process(host.pid)


def cut_off(folder):
    os.environ |= {"DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": "10s", "DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP": "15s"}
    shell(f"ip link add lan type bridge; ip addr add {SCHEDULER}/24 dev lan; ip link set lan up")
    options = f"--host {SCHEDULER} --no-dashboard --dashboard-address 127.0.0.1:0".split()
    subprocess.Popen([sys.executable, "-m", "distributed.cli.dask_scheduler", *options])
    hosts = {f"host{number}": start_host(number) for number in (2, 3)}
    client = Client(f"{SCHEDULER}:8786", timeout=60)
    client.wait_for_workers(2, timeout=90)
    graph = wb.read_edges(clustered_edges(), valid=0.05, partitions=4)
    spec = wb.Embedding(dim=16, epochs=EPOCHS, seed=0)
    undisturbed = wb.train(graph, spec, on=client).result().vectors()

    def lose(name):
        shell(f"ip link set outer{name[-1]} down")
        for process in psutil.process_iter():
            with suppress(FileNotFoundError):  # it has ended
                if Path(f"/proc/{process.pid}/ns/net").readlink() == namespaces[name]:
                    process.kill()

    namespaces = {name: Path(f"/proc/{host.pid}/ns/net").readlink() for name, host in hosts.items()}
    run = wb.train(graph, spec, on=client)
    until(lambda: saved_epoch(run))
    (other,) = set(hosts) - {leader := run.state.report["worker"]["host"]}
    until(lambda: other in run.progress.active.get("held", {}).values() and run.progress.phase.startswith("training"))
    lose(other)
    assert saved_epoch(run) < EPOCHS and run.wait(240).status == "finished", run
    assert run.history["epoch"].tolist() == list(range(1, EPOCHS + 1))
    assert run.result().vectors().equals(undisturbed)  # so nothing was applied twice, or not at all

    run = wb.train(graph, spec, on=client)
    until(lambda: saved_epoch(run))
    lose(leader)
    assert run.wait(240).diagnosis.cause == "lost", run
    print(run.diagnosis)
    assert leader in run.diagnosis.message
    assert run.resume(on=None).wait().history["epoch"].tolist() == list(range(1, EPOCHS + 1))


def slurm(folder):
    shell("hostname localhost; ip addr add 10.99.0.1/32 dev lo")  # Slurm resolves names only if there is an address
    (folder / "slurm.conf").write_text(SLURM.format(folder))
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    for daemon in ("slurmctld", "slurmd"):
        subprocess.Popen([daemon, "-D"])
    until(lambda: "idle" in subprocess.run(["sinfo"], capture_output=True, text=True).stdout)
    edges = ["\t".join(edge) for edge in clustered_edges()]
    for name, part in (("train", edges[100:]), ("valid", edges[:100])):
        subprocess.run(f"gzip > {name}.tsv.gz", shell=True, input="\n".join(part), text=True, check=True)
    recipe = re.search(r"### Slurm.*?```python\n(.*?)```", (ROOT / "docs" / "clusters.md").read_text(), re.DOTALL)[1]
    local = 'scheduler_options={"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}, interface=None, '
    local += 'worker_extra_args=["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"], '
    names = {"wb": wb}
    exec(recipe.replace("cores=16", f"{local}cores=1").replace("64GB", "2GB"), names)
    (run,) = wb.runs()
    jobs = subprocess.run(["squeue", "--noheader", "--states=RUNNING"], capture_output=True, text=True).stdout
    assert len(jobs.splitlines()) == 2 and run.settings["cluster"].startswith("tcp://127.0.0.1")
    assert len(run.history) == 3 and names["model"].evaluate("valid")["mrr"] > 0.05


if __name__ == "__main__":
    shell("ip link set lo up")
    globals()[sys.argv[1]](Path(sys.argv[2]))
    print("passed", flush=True)
    os._exit(0)
