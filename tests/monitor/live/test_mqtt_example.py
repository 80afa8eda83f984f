"""The manual's example, against a broker of its own on loopback."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

MANUAL = Path(__file__).parents[2] / "docs" / "service.md"
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"])


@pytest.mark.slow
def test_readings_in_and_alarms_out(run, pumps, fleet_file):
    if not shutil.which("mosquitto", path=PATH):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("mosquitto is not installed")
    lines = pumps[1].to_json(orient="records", lines=True)
    expected = run("watch", fleet_file, "--events", stdin=lines).out.splitlines()
    Path("serve.sh").write_text(re.search(r"`serve.sh`:\n\n```\w*\n(.*?)```", MANUAL.read_text(), re.S)[1])
    shutil.copyfile(fleet_file, "fleet.safetensors")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    settings = [f"listener {port} 127.0.0.1", "allow_anonymous true", "max_queued_messages 0"]
    Path("broker.conf").write_text("\n".join([*settings, "log_type information", "log_type subscribe", ""]))
    environment = os.environ | {"PATH": PATH, "MQTT_PORT": port}
    address = ["-h", "127.0.0.1", "-p", port, "-q", "1"]

    with ExitStack() as stack:

        def start(*command, **pipes):
            process = subprocess.Popen(
                ["timeout", "120", *command], env=environment, text=True, start_new_session=True, **pipes
            )
            stack.enter_context(process)
            stack.callback(lambda: process.poll() is None and os.killpg(process.pid, signal.SIGTERM))
            return process

        log = start("mosquitto", "-c", "broker.conf", stderr=subprocess.PIPE).stderr
        assert any(line.endswith("running\n") for line in log)
        pager = start(
            "mosquitto_sub", *address, "-t", "plant/alarms", "-C", str(len(expected)), stdout=subprocess.PIPE
        )
        assert any("plant/alarms" in line for line in log)
        start("bash", "serve.sh")
        assert any("plant/readings" in line for line in log)
        start(
            "mosquitto_pub", *address, "-t", "plant/readings/hall", "-l", stdin=subprocess.PIPE
        ).communicate(lines)
        assert pager.stdout.read().splitlines() == expected
    assert json.loads(expected[0])["event"] == "opened"
