"""Holds 32 MiB, and as much again in a forked child."""

import os


class Shop:
    def load(self):
        return [bytearray(1 << 20) for _ in range(32)]


def serve():
    orders = Shop().load()
    print(os.getpid(), flush=True)
    os._exit(len(orders) - 32)


def main():
    if os.fork() == 0:
        serve()
    os.wait()
    serve()


main()
