"""A real Prometheus, which scrapes GPU metrics that the test writes."""

import contextlib
import http.server
import threading

from harness.sandbox import script
from harness.services import configured


@contextlib.contextmanager
def prometheus(sandbox, metrics, more_settings=""):
    """Debian's Prometheus scrapes `metrics`, a list of lines, and the portal is pointed at it. Yields a function that
    puts other lines in the place of `more_settings`, which go under [usage]."""

    class Exporter(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write("".join(f"{line}\n" for line in metrics).encode())

    port = sandbox.run("bash", "-c", "source /opt/gatehouse/sandbox/common.sh; echo $prometheus_port")
    settings = f"[prometheus]\nurl = http://127.0.0.1:{port}\ninterval = 1s\n[usage]\nidle_after = 1s"

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Exporter) as exporter:
        threading.Thread(target=exporter.serve_forever, args=[0.05]).start()
        try:
            (sandbox.folder / "prometheus.yml").write_text(
                "scrape_configs: [{job_name: dcgm, scrape_interval: 1s,"
                f" static_configs: [{{targets: ['127.0.0.1:{exporter.server_port}']}}]}}]"
            )
            script("start", "prometheus")
            with configured(sandbox, "portal", f"{settings}\n{more_settings}") as use:
                yield lambda lines: use(f"{settings}\n{lines}")
        finally:
            exporter.shutdown()
            script("stop", "prometheus")


def gpu_metrics(labels, percent, mebibytes):
    """As the exporter does, it gives 0 for a MIG instance's utilisation, and its engine's activity as a fraction."""
    memory = f"DCGM_FI_DEV_FB_USED{{{labels}}} {mebibytes}"
    if "GPU_I_ID" in labels:
        return [
            memory,
            f"DCGM_FI_DEV_GPU_UTIL{{{labels}}} 0",
            f"DCGM_FI_PROF_GR_ENGINE_ACTIVE{{{labels}}} {percent / 100}",
        ]
    return [memory, f"DCGM_FI_DEV_GPU_UTIL{{{labels}}} {percent}"]
