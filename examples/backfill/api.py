"""A mock of a rate-limited API, which finds a product's category. Ctrl-C prints its counts."""

import argparse
import collections
import contextlib
import json
import os
import signal
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CATEGORIES = {"kettle": "kitchen", "crêpe pan": "kitchen", "lamp": "office", "desk": "office"}


class Quota:
    """Admits so many calls in any second, and so many at once."""

    def __init__(self, per_second, at_once):
        self.per_second, self.at_once = per_second, at_once
        self.lock = threading.Lock()
        self.recent = collections.deque()
        self.active = self.most_active = self.served = self.refused = 0

    def enter(self):
        with self.lock:
            now = time.monotonic()
            while self.recent and self.recent[0] <= now - 1:
                self.recent.popleft()
            if len(self.recent) >= self.per_second or self.active >= self.at_once:
                self.refused += 1
                return False
            self.recent.append(now)
            self.active += 1
            self.most_active = max(self.most_active, self.active)
            return True

    def leave(self):
        with self.lock:
            self.active -= 1
            self.served += 1


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # keeps connections open
    wbufsize = -1  # sends headers and body together

    def do_POST(self):
        product = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.headers["Authorization"] != "Bearer " + token:
            self.reply(401, {"message": "wrong token"})
        elif not product.get("name"):
            self.reply(422, {"message": "the product has no name"})
        elif not quota.enter():
            self.reply(429, {"message": "slow down"})
        else:
            time.sleep(0.002)
            quota.leave()
            self.reply(200, {"category": CATEGORIES.get(product["name"], "other")})

    def reply(self, status, value):
        body = json.dumps(value).encode()
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "1")
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--per-second", type=int, required=True)
parser.add_argument("--at-once", type=int, required=True)
args = parser.parse_args()
quota, token = Quota(args.per_second, args.at_once), os.environ["API_TOKEN"]
signal.signal(signal.SIGTERM, signal.default_int_handler)

with Server(("127.0.0.1", int(os.environ["API_PORT"])), Handler) as server, contextlib.suppress(KeyboardInterrupt):
    print("listening on port", server.server_port, flush=True)
    server.serve_forever()
print(f"served {quota.served}, refused {quota.refused}, at most {quota.most_active} at once")
