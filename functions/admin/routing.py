"""The routes that this function's modules add to."""

from earmark.api.app import Api

api = Api()
