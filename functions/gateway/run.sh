#!/bin/sh
# Lambda Web Adapter starts this in place of a handler, so Python's path is not set up for it.
export PYTHONPATH="$LAMBDA_TASK_ROOT:/opt/python:$LAMBDA_RUNTIME_DIR"
exec python3 -m gateway.app
