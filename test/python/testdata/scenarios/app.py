"""A Flask application that keeps something of every request."""

import os

from flask import Flask, request

app = Flask(__name__)
seen = []


class Visit:
    def __init__(self, user, page):
        self.user, self.page = user, page


@app.get("/cart")
def cart():
    user = request.args.get("user", "")
    seen.append([Visit(user, f"{item:400}") for item in range(500)])  # planted: cart
    return {"visits": len(seen)}

@app.get("/pid")
def pid():
    """Names the worker, and makes enough objects for a profiler to sample some."""
    passing = [str(number) for number in range(5000)]
    return str(os.getpid()) if passing else ""
