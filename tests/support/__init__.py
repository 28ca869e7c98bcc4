"""What the Python tests share: a daemon to start, a client to call it with, and an oracle to check it by."""
