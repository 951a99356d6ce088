"""What a browser would hear from a kernel. It imports no test library, so that any environment can run it."""

SLOW_RUN = """
import os, time, workbench as wb

def wait_for_a_file():
    while not os.path.exists("go"):
        time.sleep(0.1)

run = wb.submit(wait_for_a_file, threads=1)
display(run)
open("go", "w").close()
"""


def wait_for_html(client, text, timeout=120):
    """Until the kernel sends a widget an update that has this text."""
    while True:
        message = client.get_iopub_msg(timeout=timeout)
        if message["msg_type"] == "comm_msg" and text in str(message["content"]["data"].get("state", {}).get("value")):
            return


def assert_a_dashboard_updates(client):
    """The run cannot end before its dashboard is displayed, so only the view's thread can say that it has."""
    client.execute(SLOW_RUN)
    wait_for_html(client, "badge finished")
