"""Budgets for calls that the official openai and anthropic SDKs make."""

from earmark.integrations.llm.transports import AsyncBudgetTransport, BudgetTransport

__all__ = ["AsyncBudgetTransport", "BudgetTransport"]
