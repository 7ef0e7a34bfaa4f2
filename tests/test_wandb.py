"""W&B is checked in the files that it writes offline, and against a server on this machine."""

import json
import os
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from conftest import ROOT, TINY_DOTS
from wandb.proto.wandb_internal_pb2 import Record


def records(path):
    """A .wandb file is a LevelDB log: a 7-byte header, then chunks in blocks of 32 KiB."""
    data, at, pending = path.read_bytes(), 7, b""
    while at + 7 <= len(data):
        if -at % 32768 in range(1, 7):
            at += -at % 32768
            continue
        _, length, kind = struct.unpack_from("<IHB", data, at)
        pending += data[at + 7 : at + 7 + length]
        at += 7 + length
        if kind in (1, 4):
            yield Record.FromString(pending)
            pending = b""


def offline_runs(study):
    runs = []
    for path in sorted(study.glob("**/offline-run-*/*.wandb")):
        stored = list(records(path))
        (run,) = [record.run for record in stored if record.HasField("run")]
        history = [
            {
                (item.key or item.nested_key[0]): json.loads(item.value_json)
                for item in r.history.item
            }
            for r in stored
            if r.HasField("history")
        ]
        runs.append((run, history))
    return runs


@pytest.fixture
def server():
    """Stands where the W&B service would, refuses every key, and notes who called."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(self.path)
            self.send_error(401)

        do_GET = do_POST

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}", requests
        httpd.shutdown()


def train(tmp_path, url, *arguments, **environment):
    done = subprocess.run(
        [sys.executable, ROOT / "train.py", *arguments, f"output={tmp_path / 'out'}", "study=s"],
        env=os.environ | {"WANDB_BASE_URL": url} | environment,
        cwd=tmp_path,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=200,
        check=False,
    )
    assert done.returncode == 0 and "W&B failed" not in done.stderr, done.stderr
    return tmp_path / "out" / "s", done.stderr


def test_without_a_login_each_job_is_an_offline_run(tmp_path, server):
    url, requests = server
    study, _ = train(tmp_path, url, "-m", *TINY_DOTS, "data.distortion=1,5", "seed=0,1")
    assert requests == []
    runs = offline_runs(study)
    jobs = [(run, history) for run, history in runs if run.job_type == "run"]
    assert len({run.run_id for run, _ in runs}) == 5
    groups = [run.run_group for run, _ in jobs]
    assert groups[0] == groups[1] != groups[2] == groups[3]
    for run, history in jobs:
        result = json.loads((study / "runs" / run.display_name / "result.json").read_text())
        config = {item.key: json.loads(item.value_json) for item in run.config.update}
        assert config["data"] == result["config"]["data"]
        assert [row["epoch"] for row in history[:2]] == [1, 2]
        assert history[-1]["test/accuracy"] == result["metrics"]["test/accuracy"]
        assert {"samples", "test/classes", "test/confusion_table"} <= history[-1].keys()
    ((_, (summary,)),) = [(run, history) for run, history in runs if run.job_type == "summary"]
    assert {"summary", "results", "figures/by_data_distortion"} <= summary.keys()


@pytest.mark.parametrize("asked", [False, True])
def test_own_images_are_logged_only_on_request(tmp_path, folder, server, asked):
    arguments = ["+experiment=classify", "model=dot_net", "augment=flip", f"data.root={folder}"]
    study, _ = train(tmp_path, server[0], *arguments, *["logger.upload_images=true"] * asked)
    pictures = {file.name.split("_")[0] for file in study.glob("**/offline-run-*/**/*.png")}
    assert {"learning", "confusion"} <= pictures
    assert bool(pictures - {"learning", "confusion"}) == asked


def test_a_login_goes_online_and_a_refusal_costs_no_result(tmp_path, server):
    url, requests = server
    study, said = train(tmp_path, url, *TINY_DOTS, WANDB_API_KEY="0" * 40)
    assert requests and "goes offline" in said
    assert len(offline_runs(study)) == 2 and (study / "report.html").exists()
