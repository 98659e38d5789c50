"""An HTTP proxy on port 3128 that lets one user connect to one SSH server."""

import base64
import select
import socket
import socketserver


class Proxy(socketserver.BaseRequestHandler):
    def handle(self):
        head = b""
        while not head.endswith(b"\r\n\r\n") and (byte := self.request.recv(1)):
            head += byte
        if base64.b64encode(b"me:open") not in head or not head.startswith(b"CONNECT 127.0.0.1:2201 "):
            return self.request.sendall(b"HTTP/1.1 407 No\r\n\r\n")
        ends = [self.request, socket.create_connection(("127.0.0.1", 2201))]
        self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        while data := (ready := select.select(ends, [], [])[0][0]).recv(65536):
            ends[ready is ends[0]].sendall(data)


socketserver.ThreadingTCPServer(("127.0.0.1", 3128), Proxy).serve_forever()
