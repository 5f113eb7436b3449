"""Healthy: a threaded HTTP server, and its client."""

import http.server
import json
import threading
import urllib.request

from pace import requests


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps([{"path": self.path, "n": n} for n in range(200)]).encode())

    def log_message(self, *_: object) -> None:
        pass


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
client = urllib.request.build_opener(urllib.request.ProxyHandler({}))
for n in requests(15):
    with client.open(f"http://127.0.0.1:{server.server_port}/item/{n}") as reply:
        json.load(reply)
