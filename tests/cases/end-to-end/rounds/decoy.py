"""decoy.py LOG: stands for the user's own cluster, on the ports that a provider may try, and notes every connection."""

import select
import socket
import sys

servers = [socket.create_server(("127.0.0.1", port)) for port in (80, 6443, 8080)]
while True:
    for server in select.select(servers, [], [])[0]:
        with open(sys.argv[1], "a") as log:
            print(server.getsockname(), file=log)
        server.accept()[0].close()
