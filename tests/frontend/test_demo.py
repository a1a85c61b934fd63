"""The demo from start to stop: a real server, a real worker and a real database."""

import os
import re
import signal
import subprocess
import sys
from itertools import takewhile
from urllib.parse import quote

import httpx

from dev.demo import CHECKOUT


def test_the_demo_imports_serves_and_removes_only_what_it_made(sql_target, database, tmp_path):
    sql_target.query(f"CREATE DATABASE {database}")
    address = f"mysql://{sql_target.user}:{quote(sql_target.password)}@{sql_target.host}:{sql_target.port}"
    environment = os.environ | {"TIDB": address, "PORT": "0", "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-m", "dev.demo"]
    with subprocess.Popen(command, cwd=CHECKOUT, env=environment, stdout=subprocess.PIPE, text=True) as demo:
        try:
            output = "".join(takewhile(lambda line: "Ctrl-C" not in line, demo.stdout))
            assert "Imported 200,000 rows into 4 tables" in output
            patterns = r"shop_demo_\w+", r"http://\S+", r"lw_\S+"
            sample, url, token = (re.search(pattern, output)[0] for pattern in patterns)
            assert sql_target.query(f"SELECT COUNT(*) FROM {sample}.order_items") == [(130_000,)]
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                assert (
                    "Sample shop"
                    in client.get("api/v1/jobs/", headers={"Authorization": f"Bearer {token}"}).text
                )
                assets = re.findall(r'"(/static/[^"]+)"', client.get("login/").text)
                assert {client.get(asset).status_code for asset in assets} == {200}
        finally:
            demo.send_signal(signal.SIGINT)
            demo.communicate()
    assert demo.returncode == 0
    databases = {name for (name,) in sql_target.query("SHOW DATABASES")}
    assert databases & {database, sample} == {database}
    assert not list(tmp_path.glob("lightning-web-demo-*"))
