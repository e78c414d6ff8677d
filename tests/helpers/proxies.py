"""A server in front of MLflow's, which fails on request."""

from contextlib import closing, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event

from servers import wait_until

from pipeline.tracking import Store

PASSWORD = "hunter2"


class Proxy(ThreadingHTTPServer):
    """Passes requests on to the server, except that those whose path has `only` in it meet the `fault`."""

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), Relay)
        self.target = server.uri.removeprefix("http://")
        self.store = Store.named(f"http://me:{PASSWORD}@127.0.0.1:{self.server_port}")
        self.fault, self.only = None, ""
        self.held, self.released = [], Event()

    def release(self):
        """Let the server have the requests that were held, though nobody waits for their answers."""
        self.released.set()
        wait_until(lambda: not self.held)


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        proxy, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = proxy.fault if proxy.only in self.path else None
        if fault == "500":
            self.answer(500, f"{proxy.store.uri} is out of order".encode())
        elif fault == "slow":
            proxy.held.append(self)
            proxy.released.wait()
            self.forward(body)
            proxy.held.remove(self)
        elif fault != "down":
            self.forward(body)

    do_GET = do_POST = do_PUT = relay

    def forward(self, body):
        with closing(HTTPConnection(self.server.target)) as connection:
            connection.request(self.command, self.path, body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            self.answer(response.status, response.read())

    def answer(self, status, body):
        with suppress(ConnectionError):
            self.send_response_only(status)
            self.end_headers()
            self.wfile.write(body)
