import http.server
import threading
import time

import pytest

from fondue_tf.errors import DataError
from fondue_tf.readers import downloads

PAGE = b"<html>Quota exceeded</html>"
FORM = b"<html><script>quota</script>" + b" " * 70_000 + b"<form action=download></form></html>"


@pytest.mark.parametrize(
    ("reply", "is_refused"),
    [
        ({"body": PAGE}, True),
        ({"status": 404}, True),
        ({"status": 503}, False),
        ({"body": FORM}, False),
        ({"body": PAGE, "size": len(PAGE)}, False),
        ({"body": PAGE, "attached": True}, False),
        ({"delay": 0.6}, False),
    ],
    ids=["notice", "gone", "busy", "confirmation", "the file is a page", "attachment", "slow"],
)
def test_only_a_reply_that_tfds_would_fail_on_is_refused(reply, is_refused, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "_TIMEOUT", 0.3 if "delay" in reply else 30)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            time.sleep(reply.get("delay", 0))
            self.send_response(reply.get("status", 200))
            self.send_header("Content-Type", "text/html")
            if "attached" in reply:
                self.send_header("Content-Disposition", "attachment")
            self.end_headers()
            self.wfile.write(reply.get("body", b""))

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a.zip"
        files = [downloads.RawFile(url, "a.zip", reply.get("size", 10**6))]
        if is_refused:
            with pytest.raises(DataError, match=r"a\.zip"):
                downloads.check_reachable("data", files, tmp_path, needs_all=True)
        else:
            assert downloads.check_reachable("data", files, tmp_path, needs_all=True) is None
