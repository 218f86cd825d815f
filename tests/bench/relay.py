"""A TCP relay on loopback that delays every byte, as distance does, and leaves the bandwidth alone."""

import queue
import socket
import threading
import time
from contextlib import suppress

Pieces = queue.SimpleQueue[tuple[float, bytes]]


def start(target_port: int, round_trip: float) -> int:
    """Returns the port to connect to. The relay lives as long as the process."""
    listener = socket.create_server(("127.0.0.1", 0))

    def accept() -> None:
        while True:
            threading.Thread(
                target=serve, args=(listener.accept()[0], target_port, round_trip), daemon=True
            ).start()

    threading.Thread(target=accept, daemon=True).start()
    return int(listener.getsockname()[1])


def serve(client: socket.socket, target_port: int, round_trip: float) -> None:
    # The kernel has accepted at once what would take a round trip.
    time.sleep(round_trip)
    with client, socket.create_connection(("127.0.0.1", target_port)) as server:
        threads = []
        for source, sink in [(client, server), (server, client)]:
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            pieces: Pieces = queue.SimpleQueue()
            threads.append(threading.Thread(target=take, args=(source, pieces, round_trip / 2), daemon=True))
            threads.append(threading.Thread(target=deliver, args=(pieces, sink), daemon=True))
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()


def take(source: socket.socket, pieces: Pieces, delay: float) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 20):
            pieces.put((time.monotonic() + delay, data))
    pieces.put((0, b""))


def deliver(pieces: Pieces, sink: socket.socket) -> None:
    with suppress(OSError):
        while (piece := pieces.get())[1]:
            time.sleep(max(0, piece[0] - time.monotonic()))
            sink.sendall(piece[1])
        sink.shutdown(socket.SHUT_WR)
