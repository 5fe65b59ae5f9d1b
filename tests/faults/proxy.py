"""A loopback relay in front of a test server, whose connections can be cut or left hanging."""

import socket
import threading
from contextlib import suppress

import sqlalchemy as sa


class Proxy:
    def __init__(self, url):
        address = sa.make_url(url)
        self.server = address.host, address.port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = address.set(host="127.0.0.1", port=self.listener.getsockname()[1]).render_as_string(False)
        self.sockets = []
        self.hanging, self.swallowed = False, threading.Event()
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with suppress(OSError):
            while True:
                ends = self.listener.accept()[0], socket.create_connection(self.server)
                self.sockets += ends
                for here, there in ends, ends[::-1]:
                    here.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self.relay, args=(here, there), daemon=True).start()

    def relay(self, here, there):
        with suppress(OSError):
            while data := here.recv(1 << 16):
                if self.hanging:
                    self.swallowed.set()
                    continue
                there.sendall(data)
        with suppress(OSError):
            there.shutdown(socket.SHUT_RDWR)

    def cut(self):
        for end in list(self.sockets):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.sockets.append(self.listener)
        self.cut()
        for end in self.sockets:
            end.close()
