"""Each path has a count of its own. FLASK_RATELIMIT_* variables set the strategy and headers."""

import logging

from flask import Flask, request
from flask_limiter import Limiter

logging.disable(logging.WARNING)
app = Flask(__name__)
app.config.from_prefixed_env()
limiter = Limiter(lambda: request.path, app=app, storage_uri="memory://")


@app.get("/<key>")
@limiter.limit("40 per 4 seconds")
def call(key: str) -> str:
    return key
